"""Classify 256 graphs of different sizes a step, as one large graph.

paddle-blockpad run docs/examples/graph_batching.py
"""

import numpy as np

import paddle
from paddle import nn

Graph = tuple[paddle.Tensor, paddle.Tensor]  # Adjacency and node features.


def random_graphs(count: int = 256) -> tuple[list[Graph], paddle.Tensor]:
    """Graphs of 4 to 16 nodes. Label 1 has more edges than label 0."""
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, count)
    graphs = []
    for label, nodes in zip(labels, random.integers(4, 17, count).tolist()):
        edges = np.triu(random.random((nodes, nodes)) < 0.15 + 0.6 * label, 1)
        adjacency = (edges | edges.T) + np.eye(nodes, dtype='float32')
        degree = adjacency.sum(1, keepdims=True)
        features = np.hstack([degree / nodes, 1 / degree])
        graphs.append(
            tuple(map(paddle.to_tensor, (adjacency / degree, features)))
        )
    return graphs, paddle.to_tensor(labels)


class GraphNet(nn.Layer):
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.layers = nn.LayerList(
            [nn.Linear(2, width), nn.Linear(width, width)]
        )
        self.head = nn.Linear(width, 2)

    def forward(self, graphs: list[Graph]) -> paddle.Tensor:
        # No edge of the large graph joins two of the small ones.
        adjacency = paddle.block_diag([a for a, _ in graphs])
        hidden = paddle.concat([features for _, features in graphs])
        for layer in self.layers:
            hidden = paddle.tanh(adjacency @ layer(hidden))
        # A 1-D block is one row, so this matrix averages each graph's nodes.
        rows = [paddle.full([len(a)], 1 / len(a)) for a, _ in graphs]
        return self.head(paddle.block_diag(rows) @ hidden)


def train(graphs: list[Graph], labels: paddle.Tensor) -> GraphNet:
    paddle.seed(0)
    net = GraphNet()
    optimizer = paddle.optimizer.Adam(0.05, parameters=net.parameters())
    for _ in range(30):
        nn.functional.cross_entropy(net(graphs), labels).backward()
        optimizer.step()
        optimizer.clear_grad()
    return net


if __name__ == '__main__':
    graphs, labels = random_graphs()
    guesses = train(graphs, labels)(graphs).argmax(1)
    print(
        f'training accuracy: {np.mean(guesses.numpy() == labels.numpy()):.2f}'
    )
