/** Combines a tree from its leaves up, left to right. It keeps its own stack, since a tree may be 65,000 nodes deep. */
export function foldTree<Node, Result>(
  root: Node,
  childrenOf: (node: Node) => readonly Node[],
  combine: (node: Node, resultOf: (child: Node) => Result) => Result,
): Result {
  const parentsFirst: { node: Node; children: readonly Node[] }[] = [];
  const pending = [root];
  for (let node = pending.pop(); node !== undefined; node = pending.pop()) {
    const children = childrenOf(node);
    parentsFirst.push({ node, children });
    for (const child of children) pending.push(child);
  }
  const results = new Map<Node, Result>();
  const resultOf = (node: Node) => results.get(node) as Result;
  for (const { node, children } of parentsFirst.reverse()) {
    results.set(node, combine(node, resultOf));
    // Each may be a huge constant, and a long sum has thousands of them.
    for (const child of children) results.delete(child);
  }
  return resultOf(root);
}
