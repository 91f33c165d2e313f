/* The style sheet of the HTML report. */
#ifndef SEC_REPORT_HTML_STYLE_H
#define SEC_REPORT_HTML_STYLE_H

/* CSS for a light and a dark theme. */
extern const char sec_html_style[];

#endif
