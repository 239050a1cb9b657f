# Inherit this from the product's makefile, and include board.mk from its BoardConfig.mk.
# The product may first set:
#   PATCHD_CONFIG_DIR   holds trusted_keys, and perhaps operator_domains and library_domains
#   PATCHD_MODE         handoff, or direct on a platform policy with the neverallows relaxed

PATCHD_PATH := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
PATCHD_CONFIG_DIR ?= $(PATCHD_PATH)/etc
PATCHD_MODE ?= handoff

ifeq ($(wildcard $(PATCHD_CONFIG_DIR)/trusted_keys),)
$(error patchd would trust nobody: there is no $(PATCHD_CONFIG_DIR)/trusted_keys)
endif

ifeq ($(strip $(PATCHD_MODE)),handoff)
patchd_service := patchd.rc
else ifeq ($(strip $(PATCHD_MODE)),direct)
patchd_service := patchd_direct.rc
else
$(error PATCHD_MODE is "$(PATCHD_MODE)", but must be handoff or direct)
endif

# Copies files by name, so that a secret key in the same directory stays out of the image.
patchd_config := $(PATCHD_PATH)/NOTICE $(wildcard \
    $(addprefix $(PATCHD_CONFIG_DIR)/,trusted_keys operator_domains library_domains))

PRODUCT_PACKAGES += patchd patchctl
PRODUCT_COPY_FILES += \
    $(PATCHD_PATH)/$(patchd_service):system/etc/init/patchd.rc \
    $(foreach path,$(patchd_config),$(path):system/etc/patchd/$(notdir $(path)))

# For products that restrict what may be added to the system partition.
PRODUCT_ARTIFACT_PATH_REQUIREMENT_ALLOWED_LIST += \
    system/bin/patchd system/bin/patchctl system/etc/init/patchd.rc system/etc/patchd/%
