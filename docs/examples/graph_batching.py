"""Train a graph classifier on 256 graphs of different sizes in one batch.

    python docs/examples/graph_batching.py

The batch is one large graph, whose adjacency matrix has the small graphs'
sparse adjacency matrices on its diagonal.
"""

import numpy as np

import paddle
from paddle import nn
from paddle_blockpad import BlockDiag

# A graph is its adjacency matrix in COO format, and the features of its nodes.
Graph = tuple[paddle.Tensor, paddle.Tensor]


def random_graphs(count: int = 256) -> tuple[list[Graph], paddle.Tensor]:
    """Return random graphs of 4 to 16 nodes, and a label for each.

    Graphs with label 1 have more edges than graphs with label 0.
    """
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
    """Return the graphs as one large graph, in which no edge joins two of them.

    The results are its adjacency matrix, its node features, and a matrix that
    averages the nodes of each small graph.
    """
    adjacency = BlockDiag([a for a, _ in graphs])
    features = paddle.concat([x for _, x in graphs])
    # A 1-D block is one row of the matrix. So each graph gets a row of weights
    # 1 / n over its own n nodes.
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
