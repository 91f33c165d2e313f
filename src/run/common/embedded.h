/* Source files that are embedded in the command, so that it compiles and writes plug-ins wherever it is installed. */
#ifndef SEC_RUN_COMMON_EMBEDDED_H
#define SEC_RUN_COMMON_EMBEDDED_H

typedef struct {
    const char *path; /* under src/ */
    const unsigned char *text;
} sec_embedded_file;

/* The files, and then a row that has no path. The build generates this table with embed.sh. */
extern const sec_embedded_file sec_embedded[];

#endif
