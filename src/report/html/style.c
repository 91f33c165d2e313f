/* The CSS of the HTML report, one rule to a line. */
#include "report/html/style.h"

const char sec_html_style[] =
    /* The colours. --well is a background, --open marks what is inconclusive, and --odd what is not finite. */
    ":root{color-scheme:light dark;"
    "--page:#fff;--ink:#1d2228;--dim:#59636e;--rule:#d5dae0;--well:#f4f6f8;"
    "--pass:#17753a;--fail:#c4222e;--open:#8f6200;--line:#1560c8;--odd:#8a3ad8}"
    "@media(prefers-color-scheme:dark){:root{"
    "--page:#12161b;--ink:#e4e9ee;--dim:#9aa5b1;--rule:#363e47;--well:#1b2128;"
    "--pass:#52c675;--fail:#ff7a73;--open:#e2b13c;--line:#6cb0ff;--odd:#c792ff}}"

    /* The page and its headings. */
    "body{font:15px/1.45 system-ui,sans-serif;background:var(--page);color:var(--ink);"
    "max-width:1040px;margin:0 auto;padding:16px 20px 48px;overflow-wrap:anywhere}"
    "h1{font-size:24px;margin-bottom:4px}"
    "h2{font-size:18px;margin-top:32px}"
    "h3{font-size:16px;margin:0}"
    ".summary{font-size:17px;margin:4px 0}"
    "a{color:var(--line)}"
    "li{margin:3px 0}"

    /* A failure, with its message and its replay command. */
    "article{border:1px solid var(--rule);border-left:4px solid var(--fail);border-radius:6px;"
    "padding:12px 16px;margin:12px 0}"
    "pre{background:var(--well);padding:8px 10px;border-radius:4px;white-space:pre-wrap;font-size:13px}"
    "article.known{border-left-color:var(--dim)}"
    ".replay{user-select:all;margin-top:2px}"
    ".since{white-space:pre-line}"
    "h4{font-size:13px;margin:0;color:var(--dim)}"
    "details{margin:6px 0}"

    /* Tables. */
    ".wide{overflow-x:auto}"
    "table{border-collapse:collapse}"
    "td,th{border-bottom:1px solid var(--rule);padding:4px 12px 4px 0;text-align:left;vertical-align:top}"
    "th{font-weight:600}"
    ".wide td,.wide th{overflow-wrap:normal}"
    "td.figure{white-space:nowrap}"

    /* Verdicts. A <b> is a badge. */
    "small,figcaption,.skip{color:var(--dim)}"
    ".pass{color:var(--pass)}"
    ".fail{color:var(--fail)}"
    ".inconclusive{color:var(--open)}"
    "b{border:1px solid;border-radius:10px;padding:0 8px;font-size:13px;white-space:nowrap}"

    /* Charts. */
    "figure{display:inline-block;margin:8px 24px 8px 0;max-width:100%;vertical-align:top}"
    "figcaption{max-width:400px;font-size:13px}"
    "svg{max-width:100%;vertical-align:middle}"
    "text{fill:var(--dim);font-size:11px}"
    "polyline,.axis{fill:none;stroke-width:1.6}"
    ".axis{stroke:var(--rule)}"
    ".line0{stroke:var(--line)}"
    ".line1{stroke:var(--dim);stroke-dasharray:4 3}"
    ".heat{background:var(--well);outline:1px solid var(--rule);shape-rendering:crispEdges}"
    "rect{fill:var(--fail)}"
    ".nonfinite{fill:var(--odd)}";
