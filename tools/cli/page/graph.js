// The graph: a row for each module or operator, with the data's ways drawn beside them.

import { counted, html, largest, milliseconds, readable, section, sum, svg } from "./elements.js";
import { moduleTree } from "./modules.js";

const ROW_HEIGHT = 26; // as in style.css
const LANE_WIDTH = 8;
const MOST_LANES = 14;

function visibleRows(rows, isOpen, matches, depth = 0) {
  return rows
    .filter((row) => row.operators.some(matches))
    .flatMap((row) => {
      const open = Boolean(row.children) && isOpen(row);
      const inside = open ? visibleRows(row.children, isOpen, matches, depth + 1) : [];
      return [{ row, depth, open }, ...inside];
    });
}

// Whole levels, for as long as they fit a screen or two.
function firstOpened(tree) {
  const opened = new Set();
  let count = tree.length;
  for (let level = tree; level.length > 0; ) {
    const parents = level.filter((row) => row.children);
    level = parents.flatMap((row) => row.children);
    count += level.length;
    if (count > 45) break;
    for (const row of parents) opened.add(row);
  }
  return opened;
}

// For each row, the rows that read its results.
function readersOf(shown) {
  const rowOf = new Map();
  shown.forEach(({ row, open }, index) => {
    for (const operator of open ? [] : row.operators) rowOf.set(operator.id, index);
  });
  const readers = shown.map(() => new Set());
  shown.forEach(({ row, open }, index) => {
    for (const id of open ? [] : row.operators.flatMap((operator) => operator.reads)) {
      if (rowOf.has(id) && rowOf.get(id) !== index) readers[rowOf.get(id)].add(index);
    }
  });
  return readers;
}

// The next row is reached by a straight line. All further readers of a row share one lane.
function drawEdges(shown, colourOf) {
  const y = (index) => (index + 0.5) * ROW_HEIGHT;
  const laneEnds = [];
  const edges = readersOf(shown).map((readers, from) => {
    let next = from + 1;
    while (shown[next]?.open) next += 1;
    let path = readers.delete(next) ? `M0 ${y(from)}V${y(next) - 5}` : "";
    if (readers.size > 0) {
      const top = [...readers].reduce((a, b) => Math.min(a, b), from);
      const free = laneEnds.findIndex((end) => end <= top);
      const lane = Math.min(free >= 0 ? free : laneEnds.length, MOST_LANES - 1);
      const x = -(lane + 2) * LANE_WIDTH;
      const bottom = largest([from, ...readers], (index) => index);
      laneEnds[lane] = Math.max(laneEnds[lane] ?? 0, bottom);
      for (const to of readers) {
        const turn = to > from ? 8 : -8;
        path += `M0 ${y(from)}H${x + 6}q-6 0 -6 ${turn}V${y(to) - turn}q0 ${turn - 3} 6 ${turn - 3}`;
        path += "H-6m-3 -3l3 3l-3 3";
      }
    }
    return svg("path", { d: path });
  });
  const dots = shown.map(({ row, open }, index) =>
    open ? "" : svg("circle", { cy: y(index), r: row.children ? 5.5 : 4, fill: colourOf(row) }),
  );
  const width = (laneEnds.length + 3) * LANE_WIDTH;
  const height = shown.length * ROW_HEIGHT;
  const viewBox = `${LANE_WIDTH - width} 0 ${width} ${height}`;
  return { edges, picture: svg("svg", { width, height, viewBox }, edges, dots) };
}

function countsByPlace(operators) {
  const counts = new Map();
  for (const { place } of operators) counts.set(place, (counts.get(place) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

function detailOf(row) {
  if (row.children) return counted(row.operators.length, "operator");
  const { operator, shape, source, reason } = row.operators[0];
  const sizes = shape && `[${shape.map((size) => size ?? "?").join(", ")}]`;
  return [operator !== row.name && operator, sizes, source, reason].filter(Boolean).join("  ·  ");
}

function drawRow({ row, depth, open }, colours, toggle) {
  const shares = countsByPlace(row.operators)
    .sort()
    .map(([place, count]) =>
      html("i", { style: `flex:${count};background:${colours.get(place)}` }),
    );
  const weights = sum(row.operators, (operator) => operator.weight_bytes);
  const time = sum(row.operators, (operator) => operator.step?.ms ?? 0);
  const name = row.children
    ? html("button", { type: "button", "aria-expanded": open, onclick: toggle }, row.name)
    : row.name;
  const indent = `padding-left:${depth * 16 + (row.children ? 0 : 16)}px`;
  return html(
    "div",
    { class: "row", title: `${row.name}  ${detailOf(row)}` },
    html("span", { class: "name", style: indent }, name, html("small", {}, detailOf(row))),
    html("span", { class: "bar" }, shares),
    html("span", { class: "number" }, weights > 0 ? readable(weights) : ""),
    html("span", { class: "number time" }, time > 0 ? milliseconds(time) : ""),
  );
}

export function graphSection(operators, colours) {
  const tree = moduleTree(operators);
  let opened = firstOpened(tree);
  let opensAll = false;
  let wanted = "";
  const view = html("div", { class: "graph" });
  const matches = ({ module, operator, aten, source, reason, place }) =>
    !wanted ||
    [module, operator, aten, source, reason, place].join(" ").toLowerCase().includes(wanted);

  const draw = (focused) => {
    const shown = visibleRows(tree, (row) => opened.has(row) !== opensAll, matches);
    const { edges, picture } = drawEdges(shown, (row) =>
      colours.get(countsByPlace(row.operators)[0][0]),
    );
    const rows = shown.map((entry, index) => {
      const element = drawRow(entry, colours, () => {
        if (!opened.delete(entry.row)) opened.add(entry.row);
        draw(index);
      });
      element.onmouseenter = () => edges[index].classList.add("lit");
      element.onmouseleave = () => edges[index].classList.remove("lit");
      return element;
    });
    view.replaceChildren(picture, html("div", {}, rows.length > 0 ? rows : "No operator matches."));
    rows[focused]?.querySelector("button").focus();
  };
  const setAll = (open) => {
    opensAll = open;
    opened = new Set();
    draw();
  };
  const oninput = (event) => {
    wanted = event.target.value.trim().toLowerCase();
    setAll(wanted !== "");
  };
  draw();

  const legend = countsByPlace(operators).map(([place, count]) =>
    html(
      "span",
      { class: "key" },
      html("i", { style: `background:${colours.get(place)}` }),
      `${place}: ${count}`,
    ),
  );
  const controls = html(
    "div",
    { class: "controls" },
    html("input", { type: "search", placeholder: "Find a module, operator or line", oninput }),
    html("button", { type: "button", id: "unfold", onclick: () => setAll(true) }, "Unfold all"),
    html("button", { type: "button", id: "fold", onclick: () => setAll(false) }, "Fold all"),
    legend,
  );
  const note =
    "Data flows down the lines. Each row shows where its operators run and what its weights take. " +
    "Shapes are for the example inputs, in Tallow's layout.";
  return section("graph", "Graph", note, controls, view);
}
