include src/run/common/local.mk
include src/run/inspect/local.mk
include src/run/diff/local.mk
include src/run/import/local.mk
include src/run/check/local.mk
include src/run/train/local.mk
include src/run/new/local.mk
include src/run/nightly/local.mk
