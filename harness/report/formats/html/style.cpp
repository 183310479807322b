#include "harness/report/formats/html/parts.hpp"

namespace warpdiff::detail::harness::html {

// The marks' colours differ in lightness and stay apart for colour-blind readers.
const std::string_view style_sheet = R"css(
:root {
  color-scheme: light dark;
  --page: #f4f5f7; --card: #fff; --inset: #f6f7f9; --line: #d9dde3; --ground: #e4e7ec;
  --ink: #1b2027; --quiet: #59636f; --link: #0b5cc4; --hit: #fff1d6;
  --red: #c4271f; --amber: #8f5b00; --green: #1a7439; --blue: #0b5cc4;
  --mismatched: #d6341f; --raced: #e69f00; --unwritten: #1f78d1; --guilty: #7a46c9;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0f1216; --card: #181c22; --inset: #12151a; --line: #323943; --ground: #2b313a;
    --ink: #e4e8ed; --quiet: #9ba6b2; --link: #74b1ff; --hit: #3d3013;
    --red: #ff8177; --amber: #e8b04a; --green: #5fcf85; --blue: #74b1ff;
    --mismatched: #f2604d; --raced: #f5c443; --unwritten: #4d9df0; --guilty: #b08cf5;
  }
}
* { box-sizing: border-box; }
body {
  max-width: 1320px; margin: 0 auto; padding: 20px; background: var(--page); color: var(--ink);
  font: 14px/1.5 system-ui, sans-serif; overflow-wrap: anywhere;
}
code, caption, .listing th { font-family: ui-monospace, Menlo, Consolas, monospace; }
code { font-size: .93em; }
a { color: var(--link); }
:focus-visible { outline: 2px solid var(--link); outline-offset: 2px; }
summary { cursor: pointer; color: var(--link); }
header { display: flex; flex-wrap: wrap; gap: 0 16px; align-items: baseline; }
h1, h2, h3, h4, p, ul, figure { margin: 0; }
h1 { font-size: 24px; }
h2 { font-size: 18px; }
h3 { margin-top: 14px; font-size: 14px; }
h4 { font-size: 15px; font-weight: 500; }
ul { margin: 8px 0; padding-left: 20px; }
nav, section {
  margin-top: 14px; padding: 14px 18px; border: 1px solid var(--line); border-radius: 8px;
  background: var(--card);
}
nav { overflow-x: auto; }
nav table + details { margin-top: 8px; }
.quiet { color: var(--quiet); font-weight: 400; }
.bug, .error { --tone: var(--red); }
.inconclusive, .warning { --tone: var(--amber); }
.clean { --tone: var(--green); }
.note { --tone: var(--blue); }
.badge {
  padding: 1px 9px; border-radius: 99px; background: var(--tone); color: var(--card);
  font-size: 12.5px; font-weight: 600; white-space: nowrap; vertical-align: middle;
}
table { border-collapse: collapse; }
th, td { padding: 2px 14px 2px 0; text-align: left; vertical-align: baseline; }
.number { padding-right: 0; text-align: right; font-variant-numeric: tabular-nums; }
.overview { width: 100%; overflow-wrap: break-word; }
.overview th { color: var(--quiet); font-weight: 500; }
.overview td { padding-block: 4px; border-top: 1px solid var(--line); }
.finding { margin-top: 10px; padding-left: 14px; border-left: 3px solid var(--tone); }
.sides {
  display: grid; grid-template-columns: repeat(auto-fit, minmax(min(460px, 100%), 1fr));
  gap: 10px 24px; margin-top: 8px;
}
.accesses { font-size: 13px; }
.accesses th { white-space: nowrap; }
.help { margin: 8px 0; }
.listing { width: 100%; margin-bottom: 8px; background: var(--inset); font-size: 13px; }
.listing, caption { border: 1px solid var(--line); }
caption { padding: 4px 10px; border-bottom: 0; text-align: left; font-size: 12px; }
.listing th, .listing td { padding: 0 10px; }
.listing th { width: 1%; color: var(--quiet); font-size: 12px; font-weight: 400; text-align: right; }
.listing th, .listing b { white-space: nowrap; }
.listing code { white-space: pre-wrap; }
.listing b { display: block; font-size: 12px; text-align: right; }
.hit { background: var(--hit); }
.gap { border-top: 1px dashed var(--quiet); }
.replay { margin-top: 14px; padding: 6px 10px; border-radius: 6px; background: var(--inset); }
.replay code { user-select: all; }
.figures { display: flex; flex-wrap: wrap; gap: 12px 28px; margin-top: 12px; }
.memories { padding-top: 12px; border-top: 1px solid var(--line); }
figure { max-width: 100%; font-size: 13px; }
.blocks, .threads { flex: 1 1 240px; }
.timeline { overflow-x: auto; }
.timeline th, .timeline td { padding: 2px 10px; white-space: nowrap; }
.timeline td + td { border-left: 1px solid var(--line); }
.step { padding: 1px 8px; border: 2px solid transparent; border-radius: 4px; background: var(--ground); }
.races { border-color: var(--raced); background: var(--hit); }
figcaption { font-weight: 600; }
svg { display: block; max-width: 100%; height: auto; overflow: visible; }
svg text { fill: var(--quiet); font-size: 11px; }
svg path { fill: var(--mark, none); shape-rendering: crispEdges; }
.end { text-anchor: end; }
.middle { text-anchor: middle; }
.rules { stroke: var(--card); vector-effect: non-scaling-stroke; }
.level { stroke: var(--line); }
.axis { stroke: var(--quiet); }
.ground { --mark: var(--ground); }
.equal { --mark: var(--quiet); }
.mismatched { --mark: var(--mismatched); }
.raced { --mark: var(--raced); }
.unwritten { --mark: var(--unwritten); }
.guilty { --mark: var(--guilty); }
.some { opacity: .55; }
.most { opacity: .78; }
.swatch {
  display: inline-block; width: 10px; height: 10px; margin-right: 6px; border-radius: 2px;
  background: var(--mark); print-color-adjust: exact;
}
)css";

}  // namespace warpdiff::detail::harness::html
