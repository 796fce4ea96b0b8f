const PLOT = { left: 30, right: 630, top: 14, bottom: 120 };

// A frame whose y axis runs from 0 to `most`. `draw` gets the functions from shares of x, and from
// values of y, to coordinates.
function plot(description, most, draw) {
  const x = (share) => PLOT.left + share * (PLOT.right - PLOT.left);
  const y = (value) => PLOT.bottom - (value / Math.max(most, 1)) * (PLOT.bottom - PLOT.top);
  const ticks = [0, Math.round(most / 2), most].map((value) => [
    svg("path", { class: "axis", d: `M${PLOT.left} ${y(value)}H${PLOT.right}` }),
    svg("text", { x: PLOT.left - 4, y: y(value) + 3, "text-anchor": "end" }, value),
  ]);
  return svg("svg", { viewBox: "0 0 645 138", role: "img", "aria-label": description }, ticks, draw(x, y));
}

const below = (x, text, anchor = "middle") => svg("text", { x, y: PLOT.bottom + 13, "text-anchor": anchor }, text);

function marker(x, y, text) {
  const onRight = x < PLOT.right / 2;
  return [
    svg("circle", { class: "here", cx: x, cy: y, r: 4 }),
    svg("text", { class: "name", x: x + (onRight ? 7 : -7), y: y - 4, "text-anchor": onRight ? "start" : "end" }, text),
  ];
}

function pressureChart(points, showLine) {
  if (points.length === 0) return html("p", { class: "faint" }, "No instructions.");
  const most = Math.max(...points.map(([, live]) => live));
  const peak = points.findIndex(([, live]) => live === most);
  return plot("Live registers at each instruction", most, (x, y) => {
    const at = (index) => x(index / points.length);
    const outline = points.map(([, live], index) => `V${y(live)}H${at(index + 1)}`).join("");
    const strips = points.map(([line, live], index) =>
      svg("rect", { x: at(index), y: PLOT.top, width: at(1) - at(0), height: y(0) - PLOT.top, fill: "transparent", click: () => showLine(line) },
        svg("title", {}, `line ${line}: ${live} live`)));
    return [
      svg("path", { class: "curve", d: `M${x(0)} ${y(0)}${outline}V${y(0)}` }),
      marker(at(peak + 0.5), y(most), `${most} at line ${points[peak][0]}`),
      below(x(0), `line ${points[0][0]}`, "start"),
      below(x(1), `line ${points.at(-1)[0]}`, "end"),
      strips,
    ];
  });
}

function occupancyChart({ steps, registers, is_measured, warps, max_warps }) {
  return plot("Warps per SM for each number of registers", max_warps, (x, y) => {
    const at = (number) => x(number / 255);
    const outline = steps.map(([most, fit]) => `V${y(fit)}H${at(most)}`).join("");
    return [
      svg("path", { class: "curve", d: `M${x(0)} ${y(0)}${outline}V${y(0)}` }),
      steps.map(([most]) => below(at(most), most)),
      marker(at(registers), y(warps), `${registers} registers (${is_measured ? "measured" : "estimate"}): ${warps} warps`),
    ];
  });
}

function bankPicture(title, { wavefronts, ideal, words, lanes }) {
  const [cell, margin] = [6, 22];
  const grid = [0, 8, 16, 24, 32].map((index) => [
    svg("path", { class: "axis", d: `M${margin + index * cell} ${margin}v${32 * cell}M${margin} ${margin + index * cell}h${32 * cell}` }),
    index < 32 && svg("text", { x: margin + index * cell, y: margin - 3 }, index || "bank 0"),
    index < 32 && svg("text", { x: margin - 3, y: margin + index * cell + 8, "text-anchor": "end" }, index || "lane"),
  ]);
  const cells = lanes.map(({ lane, bank, collides }) =>
    svg("rect", { class: collides ? "collides" : "free", x: margin + bank * cell, y: margin + lane * cell, width: words * cell, height: cell },
      svg("title", {}, `lane ${lane}: bank ${bank}`)));
  return html("figure", {},
    svg("svg", { viewBox: "-4 8 220 208", role: "img", "aria-label": `${title}: banks by lane` }, grid, cells),
    html("figcaption", { class: wavefronts > ideal ? "worse" : "better" }, `${title}: ${count(wavefronts, "wavefront")}, ideal ${ideal}`));
}

// Blocks stand in one column. Jumps forward bow to the right, and jumps back to the left.
function flowGraph({ blocks, loops, omitted }, showLine) {
  const [left, right, pitch, height] = [110, 240, 40, 20];
  const top = (position) => 8 + position * pitch;
  const boxes = loops.map(({ label, first, last, depth }) => {
    const inset = Math.min(depth, 8) * 8;
    return [
      svg("rect", { class: "loop", rx: 4, x: inset, y: top(first) - 15, width: 350 - 2 * inset, height: (last - first) * pitch + height + 19 }),
      svg("text", { x: inset + 4, y: top(first) - 4 }, label),
    ];
  });
  const edge = (from, to) => {
    if (to === from + 1) return `M${(left + right) / 2} ${top(from) + height}V${top(to)}m-3 -5l3 5l3 -5`;
    const [side, way] = to > from ? [right, 1] : [left, -1];
    const bow = side + way * Math.min(24 + 7 * Math.abs(to - from), 110);
    const [start, end] = [top(from) + height - 5, top(to) + 5];
    return `M${side} ${start}C${bow} ${start} ${bow} ${end} ${side} ${end}m${5 * way} -3l${-5 * way} 3l${5 * way} 3`;
  };
  const nodes = blocks.map(({ label, line, is_divergent, splits, successors }, position) => [
    successors.map((to) => svg("path", { class: splits ? "edge splits" : "edge", d: edge(position, to) })),
    svg("a", { click: () => line && showLine(line) },
      svg("rect", { class: is_divergent ? "block divergent" : "block", rx: 3, x: left, y: top(position), width: right - left, height }),
      svg("text", { class: "name", x: (left + right) / 2, y: top(position) + 14, "text-anchor": "middle" }, label)),
  ]);
  return [
    svg("svg", { viewBox: `0 0 350 ${top(blocks.length)}`, role: "img", "aria-label": "Control-flow graph" }, boxes, nodes),
    omitted > 0 && html("p", { class: "faint" }, `${count(omitted, "more block")}; ptxlens cfg draws them all.`),
  ];
}
