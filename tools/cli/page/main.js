// Puts the page together, for one method at a time.

import { arenaSection } from "./arena.js";
import { counted, html, milliseconds, ranking, readable, section, sum } from "./elements.js";
import { graphSection } from "./graph.js";
import { KERNELS, operatorsOf } from "./modules.js";

// They can be told apart with any kind of colour vision.
const KERNEL_COLOUR = "#0072b2";
const DELEGATE_COLOURS = ["#e69f00", "#009e73", "#cc79a7", "#d55e00"];
const PLAIN_COLOUR = "#8a94a3";

function coloursOf(report) {
  const backends = report.methods.flatMap((method) => method.instructions.map((i) => i.backend));
  const delegates = [...new Set(backends.filter((name) => name !== undefined))];
  const colours = delegates.map((name, i) => [name, DELEGATE_COLOURS[i % DELEGATE_COLOURS.length]]);
  return new Map([[KERNELS, KERNEL_COLOUR], ...colours]);
}

function tensorText({ name, type, shape, ranges }) {
  const sizes = shape.map((size, i) =>
    typeof size === "string" && ranges
      ? `${size} in ${ranges[i].min}..${ranges[i].max ?? ""}`
      : size,
  );
  return html("div", {}, `${name}: ${type} [${sizes.join(", ")}]`);
}

function summary(report, method, profile) {
  const { bytes, state } = report;
  const arena = method.max_arena_bytes;
  const figures = [
    ["file", readable(bytes.file)],
    ["weights in memory", readable(bytes.constants + bytes.winograd_extra)],
    ["largest arena", arena === null ? "no bound" : readable(arena)],
    state.length > 0 && ["state", readable(sum(state, (entry) => entry.bytes))],
    profile && [`a run on ${counted(profile.threads, "thread")}`, milliseconds(profile.median_ms)],
  ];
  const figure = ([label, value]) => html("div", {}, html("b", {}, value), label);
  const tensors = (role, list) => [html("dt", {}, role), html("dd", {}, list.map(tensorText))];
  return html(
    "section",
    { id: "summary" },
    html("div", { class: "figures" }, figures.filter(Boolean).map(figure)),
    html("dl", {}, tensors("takes", method.inputs), tensors("gives", method.outputs)),
  );
}

function weightsSection(report) {
  const entries = report.weights.map(({ module, bytes }) => ({
    name: module || "the model itself",
    amount: bytes,
    colour: PLAIN_COLOUR,
  }));
  const note = "As stored in the file. Weights that are shared count for their first reader.";
  return section("weights", "Weights by layer", note, ranking(entries, readable));
}

function profileSection(operators, colours) {
  const kinds = new Map();
  const entries = operators
    .filter((entry) => entry.step)
    .map(({ operator, module, source, place, step }) => {
      const name = `${operator} (${step.kernel})`;
      const colour = colours.get(place);
      kinds.set(name, { name, colour, amount: (kinds.get(name)?.amount ?? 0) + step.ms });
      const rate = step.gflops > 0 && `${step.gflops.toFixed(1)} GFLOP/s`;
      const detail = [module && name, source, rate].filter(Boolean).join("  ·  ");
      return { name: module || name, detail, colour, amount: step.ms };
    });
  return section(
    "profile",
    "Profile",
    "The median time of each kind of operator, and then of each operator.",
    ranking([...kinds.values()], milliseconds),
    ranking(entries, milliseconds),
  );
}

function showPage({ name, report, profile }) {
  const colours = coloursOf(report);
  const main = html("main");
  const show = (method) => {
    const own = profile?.method === method.name ? profile : null;
    const operators = operatorsOf(method, own);
    main.classList.toggle("timed", own !== null);
    main.replaceChildren(
      summary(report, method, own),
      graphSection(operators, colours),
      own ? profileSection(operators, colours) : "",
      arenaSection(method, operators, colours),
      weightsSection(report),
    );
  };
  const onchange = (event) => show(report.methods[event.target.selectedIndex]);
  const options = report.methods.map((method) => html("option", {}, method.name));
  const choice = html("select", { "aria-label": "method", onchange }, options);
  const first = report.methods.findIndex((method) => method.name === profile?.method);
  choice.selectedIndex = Math.max(first, 0);
  document.title = `${name} · Tallow`;
  document.body.append(html("header", {}, html("h1", {}, name), choice), main);
  if (options.length > 0) show(report.methods[choice.selectedIndex]);
}

showPage(JSON.parse(document.getElementById("data").textContent));
