"""Agreement between true and predicted labels."""

from sklearn import metrics

from ...methods.preprocess import Array


def ari(*, truth: Array, predicted: Array) -> float:
    return float(metrics.adjusted_rand_score(labels_true=truth, labels_pred=predicted))


def nmi(*, truth: Array, predicted: Array) -> float:
    return float(metrics.normalized_mutual_info_score(labels_true=truth, labels_pred=predicted))


def fmi(*, truth: Array, predicted: Array) -> float:
    return float(metrics.fowlkes_mallows_score(labels_true=truth, labels_pred=predicted))


def homogeneity(*, truth: Array, predicted: Array) -> float:
    return float(metrics.homogeneity_score(labels_true=truth, labels_pred=predicted))
