app_sources += \
	src/report/body.c \
	src/report/body.h \
	src/report/escape.c \
	src/report/escape.h \
	src/report/html/charts.c \
	src/report/html/charts.h \
	src/report/html/page.c \
	src/report/html/page.h \
	src/report/html/style.c \
	src/report/html/style.h \
	src/report/json.c \
	src/report/json.h \
	src/report/junit.c \
	src/report/junit.h \
	src/report/printer.h \
	src/report/report.c \
	src/report/report.h \
	src/report/result_text.c \
	src/report/result_text.h \
	src/report/table.c \
	src/report/table.h \
	src/report/tap.c \
	src/report/tap.h \
	src/report/text.c \
	src/report/text.h \
	src/report/utf8.c \
	src/report/utf8.h
