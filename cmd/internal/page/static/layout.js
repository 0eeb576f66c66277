// Places a directed graph in columns, from left to right.

const columnGap = 36;
const rowGap = 14;
const margin = 2;

// layOut gives each node, which has a width and a height, an x and a y, and the left and right of its column.
// It returns the size of the whole.
export function layOut(nodes, edges) {
  const incoming = Map.groupBy(edges, (edge) => edge.to);
  const before = (node) => (incoming.get(node) ?? []).map((edge) => edge.from);
  const entered = new Set();
  // An edge that closes a cycle does not count, and so points backwards.
  const columnOf = (node) => {
    if (!entered.has(node)) {
      entered.add(node);
      node.column = Math.max(-1, ...before(node).map(columnOf)) + 1;
    }
    return node.column ?? -1;
  };
  nodes.forEach(columnOf);
  // A node that nothing feeds stands just before the first that it feeds.
  for (const [node, outgoing] of Map.groupBy(edges, (edge) => edge.from)) {
    if (!incoming.has(node)) node.column = Math.min(...outgoing.map((edge) => edge.to.column)) - 1;
  }
  const columns = [...Map.groupBy(nodes, columnOf)].sort(([a], [b]) => a - b).map(([, column]) => column);

  const heightOf = (column) => column.reduce((sum, node) => sum + node.height + rowGap, -rowGap);
  const height = Math.max(0, ...columns.map(heightOf));
  // Ordering a column by where its edges come from spares most crossings.
  const pull = (node) => before(node).reduce((sum, from, _, all) => sum + (from.y ?? 0) / all.length, 0);
  let x = margin;
  for (const column of columns) {
    const width = Math.max(...column.map((node) => node.width));
    let y = margin + (height - heightOf(column)) / 2;
    for (const node of column.sort((a, b) => pull(a) - pull(b))) {
      Object.assign(node, { x: x + (width - node.width) / 2, y, left: x, right: x + width });
      y += node.height + rowGap;
    }
    x += width + columnGap;
  }
  return { width: Math.max(0, x - columnGap) + margin, height: height + 2 * margin };
}
