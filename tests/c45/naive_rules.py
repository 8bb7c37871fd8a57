"""C4.5RULES written to be obvious: every cover is a set of rows."""

import math
from functools import cache
from typing import NamedTuple

from tests.c45.naive_tree import TINY, upper_errors


class Rule(NamedTuple):
    conditions: tuple  # of (feature, "<=" or ">" or "in", value)
    label: int
    rate: float


def holds(condition, row):
    feature, test, value = condition
    x = row[feature]
    return x <= value if test == "<=" else x > value if test == ">" else x in value


def paths(node, above=()):
    if not node.children and sum(node.counts) >= 1 - TINY:
        yield above, node.label
    for b, child in enumerate(node.children):
        test = ("in", tuple(node.groups[b])) if node.groups else (("<=", ">")[b], node.threshold)
        yield from paths(child, (*above, (node.feature, *test)))


def entropy(parts, total):
    return -sum(part / total * math.log2(part / total) for part in parts if part > 0)


def error_bits(n, errors, expected):
    if expected <= 1e-6:
        return 0 if errors <= 1e-6 else 1e6
    if expected >= n - 1e-6:
        return 0 if errors >= n - 1e-6 else 1e6
    return -errors * math.log2(expected / n) - (n - errors) * math.log2(1 - expected / n)


def is_shorter(length, other):
    return length + 1e-10 * (1 + abs(length)) < other


class NaiveRules:
    def __init__(self, c45):
        self.c45, self.weights = c45, dict(c45.cases)
        self.rows, self.total = frozenset(self.weights), sum(self.weights.values())
        self.rule_cover, self.rule_bits = cache(self.rule_cover), cache(self.rule_bits)
        self.value_bits = [self.column_bits(j, size) for j, size in enumerate(c45.sizes)]

    def weigh(self, rows, label=None):
        return sum(self.weights[r] for r in rows if label in (None, self.c45.y[r]))

    def cover(self, conditions):
        return {r for r in self.rows if all(holds(c, self.c45.X[r]) for c in conditions)}

    def rule_cover(self, rule):
        return self.cover(rule.conditions) if rule.rate <= 0.7 + 1e-12 else set()

    def default_rate(self, label):
        return 1 - (self.weigh(self.rows, label) + 1) / (self.total + 2)

    def rates(self, conditions, label):
        rows = self.cover(conditions)
        if not rows:
            return self.default_rate(label), 0.0
        n, errors = self.weigh(rows), self.weigh(rows) - self.weigh(rows, label)
        return upper_errors(n, errors, self.c45.options.confidence) / n, errors / n

    def generalise(self, conditions, label):
        while conditions:
            rate, seen = self.rates(conditions, label)
            shorter = [conditions[:i] + conditions[i + 1 :] for i in range(len(conditions))]
            rates = [self.rates(rest, label) for rest in shorter]
            if not any(r <= rate + 1e-12 or s <= seen + 1e-12 for r, s in rates):
                return Rule(conditions, label, rate)
            lowest = min(r for r, _ in rates)
            conditions = shorter[max(i for i, (r, _) in enumerate(rates) if r <= lowest + 1e-12)]
        return None

    def candidates(self, tree):
        found = {}
        for conditions, label in paths(tree):
            rule = self.generalise(conditions, label)
            if rule and rule.rate < self.default_rate(label) - 1e-12:
                found.setdefault((label, frozenset(rule.conditions)), rule)
        return list(found.values())

    def column_bits(self, j, size):
        if size is not None:
            parts = [self.weigh(self.cover([(j, "in", (v,))])) for v in range(size)]
            return entropy(parts, self.total)
        n_distinct = len({repr(self.c45.X[r][j] + 0.0) for r in self.rows})
        return 1 + math.log2(n_distinct) / 2 if n_distinct > 1 else 0.0

    def rule_bits(self, rule):
        size = len(rule.conditions)
        bits = size * entropy(self.value_bits, sum(self.value_bits))
        for j, test, value in rule.conditions:
            bits += self.c45.sizes[j] if test == "in" and len(value) > 1 else self.value_bits[j]
        return bits + math.log2(size) - math.log2(math.factorial(size))

    def length(self, rules, label):
        rows = set().union(*map(self.rule_cover, rules))
        covered, hits = self.weigh(rows), self.weigh(rows, label)
        wrong, missed = covered - hits, self.weigh(self.rows, label) - hits
        half, covers_most = (wrong + missed) / 2, covered > self.total / 2 + 1e-6
        theory = sum(map(self.rule_bits, rules)) - math.log2(math.factorial(len(rules)))
        inside = error_bits(covered, wrong, half if covers_most else wrong)
        outside = error_bits(self.total - covered, missed, missed if covers_most else half)
        return theory / 2 + math.log2(self.total) + inside + outside

    def shortest(self, subsets, pool):
        best, least = None, math.inf
        for subset in subsets:
            length = self.length([pool[i] for i in subset], pool[0].label)
            if is_shorter(length, least):
                best, least = subset, length
        return best

    def climb(self, subset, pool):
        while True:
            better = self.shortest([subset, *(subset ^ {i} for i in range(len(pool)))], pool)
            if better == subset:
                return subset
            subset = better

    def select(self, pool, random, most_in_full):
        n = len(pool)
        if n <= most_in_full:
            subsets = [{i for i in range(n) if number >> i & 1} for number in range(2**n)]
        else:
            starts = [set((random.random(n) < tenth / 10).nonzero()[0]) for tenth in range(11)]
            subsets = [self.climb(start, pool) for start in starts]
        chosen = [pool[i] for i in sorted(self.shortest(subsets, pool)) if self.rule_cover(pool[i])]
        return sorted(chosen, key=lambda rule: round(rule.rate, 11))

    def errors(self, rules, default):
        def answer(row):
            matches = (r.label for r in rules if all(holds(c, row) for c in r.conditions))
            return next(matches, default)

        return self.weigh(r for r in self.rows if answer(self.c45.X[r]) != self.c45.y[r])

    def fit(self, random, most_in_full=10):
        found = self.candidates(self.c45.grow(self.c45.cases, 0, 0))
        chosen, rules, left = {}, [], set(self.rows)
        for label in sorted({rule.label for rule in found}):
            if kept := self.select([r for r in found if r.label == label], random, most_in_full):
                chosen[label] = kept, set().union(*map(self.rule_cover, kept))
        while chosen:
            wrong = {
                c: round(self.weigh(rows & left) - self.weigh(rows & left, c), 8)
                for c, (_, rows) in chosen.items()
            }
            kept, rows = chosen.pop(min(wrong, key=wrong.get))
            rules, left = rules + kept, left - rows
        default = max(
            range(self.c45.k),
            key=lambda c: (round(self.weigh(left, c), 8), round(self.weigh(self.rows, c), 8)),
        )
        while True:
            fewer = [rules[:i] + rules[i + 1 :] for i in range(len(rules))]
            bar = self.errors(rules, default) - TINY
            better = next((rest for rest in fewer if self.errors(rest, default) < bar), None)
            if better is None:
                return rules, default
            rules = better
