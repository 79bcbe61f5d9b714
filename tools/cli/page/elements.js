// The files of this folder are joined into one script, in the order of BUILD.bazel.
// Names from the model reach the page only through these functions, and so only as text.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat()) node.append(child ?? "");
  return node;
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function readable(bytes) {
  if (bytes < 1000) return `${Math.round(bytes)} B`;
  const power = Math.min(Math.floor(Math.log10(bytes) / 3), 4);
  return `${(bytes / 1000 ** power).toFixed(1)} ${"kMGT"[power - 1]}B`;
}

export function milliseconds(time) {
  return `${time.toFixed(time < 1 ? 3 : 2)} ms`;
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function sum(items, amountOf) {
  return items.reduce((total, item) => total + amountOf(item), 0);
}

export function largest(items, amountOf) {
  return items.reduce((most, item) => Math.max(most, amountOf(item)), 0);
}

export function section(id, title, note, ...children) {
  return html("section", { id }, html("h2", {}, title), html("p", {}, note), ...children);
}

// Each entry has a name, an amount, a colour and perhaps a detail. The largest are shown first.
export function ranking(entries, format) {
  const shown = 12;
  const sorted = [...entries].sort((a, b) => b.amount - a.amount);
  const total = sum(sorted, (entry) => entry.amount) || 1;
  const row = ({ name, amount, colour, detail }) => {
    const style = `width:${(100 * amount) / (sorted[0].amount || 1)}%;background:${colour}`;
    return html(
      "div",
      { class: "rank", title: `${name} ${detail ?? ""}` },
      html("span", { class: "name" }, name, html("small", {}, detail)),
      html("span", { class: "bar" }, html("i", { style })),
      html("span", { class: "number" }, format(amount)),
      html("span", { class: "number" }, `${((100 * amount) / total).toFixed(1)}%`),
    );
  };
  const list = html("div", {}, sorted.slice(0, shown).map(row));
  if (sorted.length <= shown) return list;
  const onclick = (event) =>
    event.target.replaceWith(html("div", {}, sorted.slice(shown).map(row)));
  list.append(html("button", { type: "button", onclick }, `Show ${sorted.length - shown} more`));
  return list;
}
