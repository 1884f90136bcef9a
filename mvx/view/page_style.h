// The style sheet of the HTML format.
#pragma once

#include <string_view>

namespace mvx::view {

inline constexpr std::string_view kPageStyle = R"css(
:root {
  color-scheme: light dark;
  --page: #f3f4f7; --card: #fff; --well: #f6f7f9; --line: #dcdfe6; --ink: #1b2130; --faint: #5d667a;
  --leader: #0b62b8; --follower: #8a36b8; --alarm: #b3202c; --mark: #ffd9dc; --hint: #fff4d1;
  --mono: 12.5px/1.6 ui-monospace, "DejaVu Sans Mono", Menlo, Consolas, monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0f1218; --card: #181c25; --well: #11151c; --line: #2d3442; --ink: #e2e6ee;
    --faint: #97a1b5; --leader: #6db3ff; --follower: #d49bff; --alarm: #ff9ba2; --mark: #55222a;
    --hint: #362e14;
  }
}
* { box-sizing: border-box; }
body {
  max-width: 1400px; margin: 0 auto; padding: 24px; overflow-wrap: anywhere;
  background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif;
}
h1 { margin: 0; font-size: 24px; }
h2 { margin: 0; font-size: 19px; }
h3, h4, th {
  color: var(--faint); font: 600 11.5px system-ui, sans-serif; letter-spacing: .06em;
  text-transform: uppercase;
}
h3, h4 { margin: 18px 0 6px; }
p { margin: 6px 0; color: var(--faint); }
a { color: var(--leader); }
article, nav, aside {
  margin: 18px 0; padding: 20px; border: 1px solid var(--line); border-radius: 10px;
  background: var(--card);
}
aside { border-color: var(--alarm); }
aside h3 { margin-top: 0; color: var(--alarm); }
pre, dd, td, li { font: var(--mono); }
pre {
  margin: 0; padding: 8px 10px; border-radius: 6px; background: var(--well); white-space: pre-wrap;
}
pre.bytes { overflow-x: auto; font-size: clamp(10px, 1.1vw - 1.7px, 12.5px); white-space: pre; }
mark { border-radius: 2px; background: var(--mark); color: var(--alarm); font-weight: 700; }
dl { display: grid; grid-template-columns: 96px 1fr; align-items: baseline; margin: 8px 0; }
dt { color: var(--faint); font-size: 13px; }
dd { margin: 0; }
ol { margin: 0; padding-left: 32px; }
li::marker, .faint { color: var(--faint); }
.own { font-weight: 700; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 4px 16px 4px 0; text-align: left; }
td { border-top: 1px solid var(--line); }
.kind {
  margin-right: 6px; padding: 2px 10px; border-radius: 12px; vertical-align: 2px;
  background: var(--mark); color: var(--alarm); font-size: 13px;
}
.kind.medium { background: var(--hint); color: var(--ink); }
.kind.low { background: var(--line); color: var(--ink); }
td .kind { margin: 0; padding: 1px 8px; vertical-align: 0; font-size: 12px; white-space: nowrap; }
.reason { color: inherit; }
.command { user-select: all; }
.builds { grid-template-columns: minmax(0, 1fr) minmax(0, 1fr); gap: 0 20px; }
.hint {
  margin: 12px 0; padding: 10px 14px; border-radius: 6px; background: var(--hint); color: inherit;
}
.pair { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 0 20px; }
.leader { --side: var(--leader); }
.follower { --side: var(--follower); }
.leader h3, .follower h3 {
  padding-bottom: 6px; border-bottom: 2px solid var(--side); color: var(--side); font-size: 13px;
}
.sides { margin-bottom: 4px; padding-bottom: 18px; border-bottom: 2px solid var(--line); }
.registers { grid-template-columns: repeat(2, 60px 1fr); margin: 0; }
@media (min-width: 761px) {
  .leader, .follower { display: grid; grid-row: span 5; grid-template: subgrid / minmax(0, 1fr); }
}
@media (max-width: 760px) {
  body { padding: 12px; }
  .pair { display: block; }
  .registers { grid-template-columns: 60px 1fr; }
}
)css";

}  // namespace mvx::view
