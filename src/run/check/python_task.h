/* `secant check task.py answer.py`: judges an answer's ModelNew against a task's Model, as KernelBench lays them out.
 * The Python package does that in a worker. This turns the worker's reports into a result, and so too its crash. */
#ifndef SEC_RUN_CHECK_PYTHON_TASK_H
#define SEC_RUN_CHECK_PYTHON_TASK_H

#include "core/result.h"
#include "run/check/settings.h"

/* Returns whether any target is a Python file. */
bool sec_has_python_target(const sec_words *targets);

/* The first target is the task, and each other is an answer to it. */
int sec_check_python_task(const sec_check_settings *settings, const sec_words *targets, sec_report *report);

#endif
