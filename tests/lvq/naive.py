"""Weighted LVQ, written to be obviously right. It draws the same random numbers as ours."""

import math

import numpy as np


def coded(matrix, categories, weights):
    """The rows scaled, imputed and one-hot coded by those of positive weight."""
    columns = []
    for values, known in zip(matrix.T, categories, strict=True):
        seen = ~np.isnan(values) & (weights > 0)
        distinct = sorted(set(values[seen]))
        if len(distinct) < 2:
            continue
        if known is None:
            mean = np.average(values[seen], weights=weights[seen])
            filled = np.where(np.isnan(values), mean, values)
            columns.append((filled - distinct[0]) / (distinct[-1] - distinct[0]))
        else:
            mode = max(distinct, key=lambda value: weights[values == value].sum())
            columns += [np.where(np.isnan(values), mode, values) == value for value in distinct]
    return np.array(columns, float).reshape(-1, len(matrix)).T


def nearest(points, row):
    distances = np.zeros(len(points), points.dtype)
    for j, value in enumerate(row):
        distances += (value - points[:, j]) ** 2
    return int(distances.argmin())


def train(rows, y, weights, C, k, epochs, rate, random):
    """Points and labels. `weights` are whole numbers, and C is predicted x true."""
    extra = C - C.min(axis=0)
    ratios = extra.sum(axis=0)[y] / extra.sum(axis=0)[y].max()
    visits = [i for i, weight in enumerate(weights) for _ in range(weight)]
    short = rows.astype(np.float32)

    order = random.permutation(visits).tolist()
    leaders = [i for at, i in enumerate(order) if y[i] not in y[order[:at]]]
    starts = []
    for i in leaders + order:
        if len(starts) < k and not any((short[i] == short[other]).all() for other in starts):
            starts.append(i)
    points, labels = short[starts], y[starts]

    def relabel(points, rows):
        cells = np.array([nearest(points, row) for row in rows])
        for at in range(len(points)):
            risks = (extra[:, y] * weights)[:, cells == at].sum(axis=1)
            best = [c for c, risk in enumerate(risks) if math.isclose(risk, risks.min())]
            labels[at] = labels[at] if labels[at] in best else best[0]

    for epoch in range(epochs):
        relabel(points, short)
        random.random(len(y))
        for at in range(len(visits)):
            other = at + int(random.random() * (len(visits) - at))
            visits[at], visits[other] = visits[other], visits[at]
            i, t = visits[at], epoch * len(visits) + at
            h = np.float32(rate * (1 - t / (epochs * len(visits))) * ratios[i])
            p = nearest(points, short[i])
            sign = 1 if labels[p] == y[i] or labels[p] not in y else -1
            moved = np.clip(points[p] + np.float32(sign * h) * (short[i] - points[p]), -4, 4)
            points[p] = np.where(abs(moved) < 1e-10, 0, moved)
    relabel(points.astype(float), rows)
    return points.astype(float), labels
