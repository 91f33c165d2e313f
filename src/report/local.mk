app_sources += src/report/charts.c src/report/html.c src/report/html.h \
	src/report/body.c src/report/escape.c src/report/json.c src/report/junit.c src/report/report.c \
	src/report/report.h src/report/tap.c src/report/text.c src/report/writers.h
