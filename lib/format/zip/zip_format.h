/* Constants from PKWARE's APPNOTE that the zip reader and writer share. */
#pragma once

constexpr int ZIP_LOCAL_SIGNATURE = 0x04034B50;
constexpr int ZIP_CENTRAL_SIGNATURE = 0x02014B50;
constexpr int ZIP_LOCAL_SIZE = 30;
constexpr int ZIP_STORED = 0;
constexpr int ZIP_DEFLATED = 8;
