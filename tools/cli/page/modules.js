// A method's operators, and the tree of modules that they belong to.

export const KERNELS = "Tallow's kernels";

export function operatorsOf(method, profile) {
  const steps = new Map(profile?.steps.map((step) => [step.id, step]));
  return method.instructions.flatMap((instruction, index) =>
    (instruction.kind === "kernel" ? [instruction] : (instruction.nodes ?? [])).map((entry) => ({
      ...entry,
      instruction: index,
      place: instruction.backend ?? KERNELS,
      step: steps.get(entry.id),
    })),
  );
}

// A fused operator's module is written as block.{query,key}, and its last part stays whole.
function partsOf(path) {
  const deepest = 24;
  const parts = path?.match(/\{.*|[^.]+/gs) ?? [];
  return parts.length > deepest
    ? [...parts.slice(0, deepest), parts.slice(deepest).join(".")]
    : parts;
}

function operatorsIn(rows) {
  return rows.flatMap((row) => row.operators);
}

// So that no click unfolds more than a screen or two.
function inRanges(rows) {
  const most = 40;
  if (rows.length <= most) return rows;
  const size = Math.min(most, Math.ceil(Math.sqrt(rows.length)));
  const ranges = [];
  for (let start = 0; start < rows.length; start += size) {
    const children = rows.slice(start, start + size);
    const first = children[0].first ?? children[0].name;
    const last = children.at(-1).last ?? children.at(-1).name;
    const name = `${first} … ${last}`;
    ranges.push({ name, first, last, children, operators: operatorsIn(children) });
  }
  return inRanges(ranges);
}

// A row has a name and its operators. One that stands for more than one operator has children.
function rowsOf(entries, depth) {
  const groups = new Map();
  for (const entry of entries) {
    const key = entry.parts[depth] ?? entry;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(entry);
  }
  const rows = [...groups].map(([key, members]) => {
    const { operator, parts } = members[0];
    if (members.length === 1)
      return { name: parts.slice(depth).join(".") || operator.operator, operators: [operator] };
    const children = rowsOf(members, depth + 1);
    if (children.length === 1) return { ...children[0], name: `${key}.${children[0].name}` };
    return { name: key, children, operators: operatorsIn(children) };
  });
  return inRanges(rows);
}

export function moduleTree(operators) {
  const entries = operators.map((operator) => ({ operator, parts: partsOf(operator.module) }));
  return rowsOf(entries, 0);
}
