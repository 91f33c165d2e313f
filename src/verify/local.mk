checker_sources += src/verify/api.c src/verify/bound.c src/verify/buffer.c src/verify/buffer.h src/verify/case.h \
	src/verify/check.c src/verify/check.h src/verify/contract.c src/verify/differences.c src/verify/distance.c \
	src/verify/distance.h src/verify/explain.c src/verify/finding.c src/verify/flat.c src/verify/finding.h src/verify/given.c \
	src/verify/given.h src/verify/locate.c src/verify/mirror.c src/verify/scan.c src/verify/timing.c src/verify/nonfinite.c src/verify/pattern.c src/verify/pattern.h \
	src/verify/plan.c src/verify/rig.c src/verify/rig.h src/verify/shrink.c src/verify/slopes.c src/verify/slopes.h \
	src/verify/stats.c src/verify/stats.h src/verify/subject.c src/verify/sweep.c src/verify/sweep.h \
	src/verify/trial.c src/verify/trial.h src/verify/values.c src/verify/weigh.c
