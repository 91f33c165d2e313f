/* The command that runs a module of Secant's Python package. */
#ifndef SEC_RUN_COMMON_PYTHON_H
#define SEC_RUN_COMMON_PYTHON_H

#include "core/option.h"

/* Returns the interpreter that SECANT_PYTHON names, or else python3. */
const char *sec_python_interpreter(void);

/* Gives the words that call `main` of a module with a list of `arguments`. A NULL follows the last. */
int sec_python_command(const char *module, const sec_words *arguments, sec_pool *pool, sec_words *command);

#endif
