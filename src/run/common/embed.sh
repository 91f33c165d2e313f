#!/bin/sh
# Prints the C table of run/common/embedded.h. Arguments: the source folder, then files under its src/.
set -eu
cd "$1"
shift
echo '#include "run/common/embedded.h"'
echo 'const sec_embedded_file sec_embedded[] = {'
for file; do
    echo "{\"${file#src/}\", (const unsigned char[]){"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '0}},'
done
echo '{0, 0}};'
