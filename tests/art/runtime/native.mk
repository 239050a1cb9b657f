# The dalvikvm launcher and the native half of the boot class path. `build` runs this.
LIB := out/runtime/lib
LUNI := libcore/luni/src/main/native
OJLUNI := libcore/ojluni/src/main/native
HEADERS := debian/usr/include

CC := clang-22
CXX := clang++-22
# Android's code, in a compiler and against an ICU that it was not written for.
CPPFLAGS := -w -fPIC -DLINUX -D_GNU_SOURCE -D_LARGEFILE64_SOURCE -DU_DEFINE_FALSE_AND_TRUE=1 \
	-DU_USING_ICU_NAMESPACE=0 -I$(HERE)/icu -I$(LUNI) -I$(HEADERS)/android \
	-I$(HEADERS)/android/nativehelper -idirafter $(HEADERS)
CFLAGS := -std=gnu11 -fcommon
CXXFLAGS := -std=gnu++17 -Wno-invalid-partial-specialization \
	$(addprefix -include ,algorithm cstdint cstring limits memory string)
LDFLAGS := -L$(LIB) -Wl,-rpath-link,$(LIB)
LDLIBS := -lnativehelper -lbase -llog -lcrypto -licui18n -licuuc -lz

JAVACORE := $(patsubst %.cpp,%.o,$(wildcard $(LUNI)/*.cpp)) \
	libcore/dalvik/src/main/native/org_apache_harmony_dalvik_NativeTestTarget.o
OPENJDK := $(patsubst %,$(OJLUNI)/%.o,$(basename $(shell grep -oE '\w+\.c(pp)?' $(OJLUNI)/Android.bp)))
JVM := art/openjdkjvm/OpenjdkJvm.o

all: $(LIB)/libopenjdk.so out/runtime/dalvikvm

# This one sees libart's own structures, so it needs the settings that Debian built libart with.
$(JVM): CXXFLAGS += -O1 -fno-rtti -include math.h -DNDEBUG -DIMT_SIZE=43 \
	-DART_USE_READ_BARRIER=1 -DART_READ_BARRIER_TYPE_IS_BAKER=1 -DART_DEFAULT_GC_TYPE_IS_CMS \
	-DART_FRAME_SIZE_LIMIT=1736 -DART_DEFAULT_COMPACT_DEX_LEVEL=fast \
	$(patsubst %,-DART_STACK_OVERFLOW_GAP_%=8192,arm arm64 mips mips64 x86 x86_64) \
	$(addprefix -Iart/,runtime libartbase libdexfile libartpalette/include libprofile debian/dlmalloc .)

$(LIB)/libjavacore.so: $(JAVACORE)
	$(CXX) -shared -Wl,-Bsymbolic,-soname,$(@F) -o $@ $^ $(LDFLAGS) $(LDLIBS) -lexpat -lziparchive

$(LIB)/libopenjdk.so: $(OPENJDK) $(JVM) $(LIB)/libjavacore.so
	$(CXX) -shared -Wl,-Bsymbolic -o $@ $^ $(LDFLAGS) $(LDLIBS) -lart -lm

out/runtime/dalvikvm: art/dalvikvm/dalvikvm.o
	$(CXX) -o $@ $^ $(LDFLAGS) -Wl,--no-as-needed,--allow-shlib-undefined -lsigchain -lnativehelper -llog
