// The bytes in use during each instruction.

import { html, largest, readable, section, svg } from "./elements.js";

const WIDTH = 1000;
const HEIGHT = 160;

export function arenaSection(method, operators, colours) {
  const live = method.instructions.map((instruction) => instruction.live_bytes);
  const peak = largest(live, (bytes) => bytes ?? 0);
  let note =
    "What the tensors between instructions take, for the example inputs. " +
    "Inputs, outputs, scratch and the tensors inside a delegate's partition are not counted.";
  if (live.includes(null)) note += " There is a gap where a size depends on data.";
  if (peak === 0)
    return section("arena", "Arena over time", note, html("p", {}, "There are none."));

  const firsts = new Map([...operators].reverse().map((entry) => [entry.instruction, entry]));
  const describe = (index) => {
    const { operator = "jump", module, source } = firsts.get(index) ?? {};
    const bytes = live[index] === null ? "unknown" : readable(live[index]);
    return `${bytes} at instruction ${index + 1}: ${[operator, module, source].filter(Boolean).join("  ·  ")}`;
  };
  const step = WIDTH / live.length;
  const areas = [...colours].map(([place, fill]) => {
    const column = (bytes, index) =>
      bytes && firsts.get(index)?.place === place
        ? `M${index * step} ${HEIGHT}v${(-HEIGHT * bytes) / peak}h${step}V${HEIGHT}z`
        : "";
    return svg("path", { d: live.map(column).join(""), fill });
  });
  const atPeak = `Peak: ${describe(live.indexOf(peak))}`;
  const caption = html("p", { class: "caption" }, atPeak);
  const onmousemove = (event) => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    const index = Math.floor(((event.clientX - left) / width) * live.length);
    caption.textContent = describe(Math.max(0, Math.min(index, live.length - 1)));
  };
  const onmouseleave = () => caption.replaceChildren(atPeak);
  const frame = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" };
  const marks = (...labels) => labels.map((label) => html("span", {}, label));
  const chart = html(
    "div",
    { class: "chart" },
    html("div", { class: "y" }, marks(readable(peak), readable(peak / 2), "0")),
    svg("svg", { ...frame, onmousemove, onmouseleave }, areas),
    html("div", { class: "x" }, marks("instruction 1", `${live.length}`)),
  );
  return section("arena", "Arena over time", note, chart, caption);
}
