/* Lower case for UTF-8, whatever the locale. */
#ifndef SEC_DATASETS_SENTIMENT_LOWERCASE_H
#define SEC_DATASETS_SENTIMENT_LOWERCASE_H

/* Puts UTF-8 in lower case in place. Letters of more than two bytes, and those whose length would change, stay. */
void sec_lowercase(char *text);

#endif
