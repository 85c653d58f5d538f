"""Classify 256 graphs of different sizes a step, as one sparse graph.

python docs/examples/graph_batching.py
"""

import numpy as np

import paddle
from paddle import nn
from paddle_blockpad import BlockDiag

Graph = tuple[paddle.Tensor, paddle.Tensor]  # COO adjacency, and features.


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
        sparse = paddle.to_tensor(adjacency / degree).to_sparse_coo(2)
        graphs.append((sparse, paddle.to_tensor(features)))
    return graphs, paddle.to_tensor(labels)


def collate(graphs: list[Graph]) -> tuple[BlockDiag, paddle.Tensor, BlockDiag]:
    """One graph, in which no edge joins two of the small ones."""
    adjacency = BlockDiag([a for a, _ in graphs])
    features = paddle.concat([x for _, x in graphs])
    # A 1-D block is one row, so this matrix averages each graph's nodes.
    rows = [paddle.full([len(x)], 1 / len(x)) for _, x in graphs]
    return adjacency, features, BlockDiag([r.to_sparse_coo(1) for r in rows])


class GraphNet(nn.Layer):
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.layers = nn.LayerList(
            [nn.Linear(2, width), nn.Linear(width, width)]
        )
        self.head = nn.Linear(width, 2)

    def forward(
        self, adjacency: BlockDiag, hidden: paddle.Tensor, average: BlockDiag
    ) -> paddle.Tensor:
        for layer in self.layers:
            hidden = paddle.tanh(adjacency @ layer(hidden))
        return self.head(average @ hidden)


def train(graphs: list[Graph], labels: paddle.Tensor) -> GraphNet:
    paddle.seed(0)
    net, batch = GraphNet(), collate(graphs)
    optimizer = paddle.optimizer.Adam(0.05, parameters=net.parameters())
    for _ in range(30):
        nn.functional.cross_entropy(net(*batch), labels).backward()
        optimizer.step()
        optimizer.clear_grad()
    return net


if __name__ == '__main__':
    graphs, labels = random_graphs()
    guesses = train(graphs, labels)(*collate(graphs)).argmax(1)
    print(
        f'training accuracy: {np.mean(guesses.numpy() == labels.numpy()):.2f}'
    )
