"""A YAML loader that refuses duplicate keys, and documents that would exhaust memory or stack."""

from typing import Any

import yaml

MAX_DEPTH = 50
MAX_NODE_COUNT = 1_000_000


class StrictLoader(yaml.SafeLoader):
    """The limits apply to the document with its aliases expanded."""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self._depth = 0
        self._size_and_height: dict[yaml.Node, tuple[int, int]] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event: Any = self.peek_event()
        _check_limits(1, self._depth + 1, event.start_mark)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        assert node is not None
        if not isinstance(event, yaml.AliasEvent):
            children = [self._size_and_height[child] for child in _list_children(node)]
            self._size_and_height[node] = (
                1 + sum(size for size, _ in children),
                1 + max((height for _, height in children), default=0),
            )
        elif node not in self._size_and_height:
            problem = f"the alias *{event.anchor} is inside its own anchor"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        size, height = self._size_and_height[node]
        _check_limits(size, self._depth + height, event.start_mark)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Refuse duplicate keys. YAML keeps the last one, which would silently drop a setting."""
        node, seen_keys = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen_keys:
                    problem = f"the key {key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen_keys.add(key.value)
        return node


def _list_children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [child for pair in node.value for child in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _check_limits(node_count: int, depth: int, mark: yaml.Mark) -> None:
    if depth > MAX_DEPTH:
        problem = f"it is nested more than {MAX_DEPTH} levels deep"
    elif node_count > MAX_NODE_COUNT:
        problem = f"it has more than {MAX_NODE_COUNT:,} values once its aliases are expanded"
    else:
        return
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
