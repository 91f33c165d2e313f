checker_sources += \
	src/device/backend.c \
	src/device/backend.h \
	src/device/device.c \
	src/device/device.h \
	src/device/emulator.h \
	src/device/host.c \
	src/device/host.h \
	src/device/launch.c \
	src/device/launch.h \
	src/device/memory.c \
	src/device/memory.h \
	src/device/plugin.c \
	src/device/plugin.h \
	src/device/ref.c \
	src/device/spanwise.h

app_sources += \
	src/device/module.c \
	src/device/module.h
