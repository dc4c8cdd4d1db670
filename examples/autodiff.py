"""A small library built on rawt: reverse-mode differentiation, written once for every backend."""

import rawt


class Node:
    """A tensor, and for each input a function from its gradient to that input's gradient."""

    def __init__(self, value, *inputs):
        self.value = value
        self.inputs = inputs  # (node, pull back) pairs


def gradients(output, parameters):
    """The gradient of a 0-d `output` with respect to each parameter."""
    order, needed = [], set(parameters)

    def visit(node):
        for source, _ in node.inputs:
            if source not in order:
                visit(source)
            if source in needed:
                needed.add(node)
        order.append(node)

    visit(output)
    found = {output: rawt.ones_like(output.value)}
    for node in reversed(order):
        for source, pull_back in node.inputs:
            if source in needed:
                found[source] = found.get(source, 0) + pull_back(found[node])
    return [found[parameter] for parameter in parameters]


def add(a, b):
    return Node(
        a.value + b.value,
        (a, lambda g: g.sum_to(a.value.shape)),
        (b, lambda g: g.sum_to(b.value.shape)),
    )


def matmul(a, b):
    return Node(a.value @ b.value, (a, lambda g: g @ b.value.T), (b, lambda g: a.value.T @ g))


def relu(x):
    return Node(x.value.relu(), (x, lambda g: g * (x.value > 0)))


def flatten(x):
    return Node(x.value.flatten(1), (x, lambda g: g.reshape(x.value.shape)))


def conv2d(x, kernel, padding):
    def to_kernel(g):  # a convolution too, with batch and channels exchanged
        return x.value.swapaxes(0, 1).conv2d(g.swapaxes(0, 1), 1, padding).swapaxes(0, 1)

    return Node(
        x.value.conv2d(kernel.value, 1, padding),
        (x, lambda g: g.conv_transpose2d(kernel.value, 1, padding)),
        (kernel, to_kernel),
    )


def max_pool2d(x, size):
    values, indices = x.value.max_pool2d(size, return_indices=True)
    return Node(values, (x, lambda g: g.max_unpool2d(indices, x.value.shape)))


def cross_entropy(logits, labels):
    log_p, picked = logits.value.log_softmax(), labels[:, None]

    def to_logits(g):
        return log_p.exp().scatter_into(picked, -1, reduce="add") * (g / len(labels))

    return Node(-log_p.gather(picked, axis=1).mean(), (logits, to_logits))
