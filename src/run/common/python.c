#include "run/common/python.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* The interpreter need not have the package: it may also use the one in this build tree, or the installed one. Its
 * first place to look would be the current folder, where a file of the user's could hide a module. */
static const char BOOTSTRAP[] = "import importlib, sys\n"
                                "_, beside_command, installed, module, *words = sys.argv\n"
                                "sys.path = [*filter(None, sys.path), beside_command, installed]\n"
                                "importlib.import_module(module).main(words)\n";

const char *sec_python_interpreter(void) {
    const char *chosen = getenv("SECANT_PYTHON");
    return chosen && *chosen ? chosen : "python3";
}

int sec_python_command(const char *module, const sec_words *arguments, sec_pool *pool, sec_words *command) {
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program)) return SEC_FAIL("cannot find this program: %s", strerror(errno));

    const char *beside_command = sec_pool_print(pool, "%s/python", dirname(program));
    const char *const start[] = {sec_python_interpreter(), "-c", BOOTSTRAP, beside_command, SEC_PYTHON_FOLDER, module};
    command->count = SEC_COUNT(start) + arguments->count;
    command->item = SEC_NEW(pool, const char *, command->count + 1);
    if (!beside_command || !command->item) return SEC_FAILED;

    for (int k = 0; k < SEC_COUNT(start); k++) command->item[k] = start[k];
    for (int k = 0; k < arguments->count; k++) command->item[SEC_COUNT(start) + k] = arguments->item[k];
    return 0;
}
