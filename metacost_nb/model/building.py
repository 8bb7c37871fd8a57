"""The last step of every fitting function: a `Model` from a predictor and its training set."""

from __future__ import annotations

from collections.abc import Sequence

from metacost_nb.common.arrays import Floats, replaced
from metacost_nb.costs.forms import BoundCosts
from metacost_nb.model.model import Model
from metacost_nb.model.predictor import Predictor
from metacost_nb.model.profile import Profile, profile_of
from metacost_nb.model.record import FitRecord, StatedConstraints
from metacost_nb.table.training import TrainingSet

# A column is like an ID if it has more categories than any code book would (countries fit)...
_MAX_CODE_BOOK = 256
# ...or, past a handful, fewer than so many rows for each.
_FEW_CATEGORIES, _ROWS_PER_CATEGORY = 16, 4


def fitted_model(
    method: str,
    predictor: Predictor,
    training: TrainingSet,
    costs: BoundCosts | None = None,
    *,
    notes: Sequence[str] = (),
    class_factors: Floats | None = None,
    constraints: StatedConstraints | None = None,
    record: FitRecord | None = None,
) -> Model:
    """`notes` are lines to print and save with it. `class_factors` turn the training rows into the
    real population."""
    model = Model(
        _method=method,
        _predictor=predictor,
        _schema=training.schema,
        classes=training.classes,
        costs=None if costs is None else costs.stated,
        _notes=tuple(notes),
        constraints=constraints or StatedConstraints(),
        record=record,
    )
    profile = profile_of(training, predictor, model.used_features, class_factors)
    return _without_ids(model, profile, len(training.sample.rows))


def _without_ids(model: Model, profile: Profile, n_rows: int) -> Model:
    """Drop the values of ID-like columns that no prediction depends on."""
    limit = min(_MAX_CODE_BOOK, max(_FEW_CATEGORIES, n_rows // _ROWS_PER_CATEGORY))
    predictor, schema, used = model._predictor, model._schema, set(model.used_features)
    categories, abridged = list(schema.categories), []
    for feature, known in enumerate(schema.categories):
        if known is None or len(known) <= limit or schema.orders[feature]:
            continue
        if feature not in used:
            categories[feature] = ()
        elif shorter := predictor.with_named_categories(feature):
            predictor, kept = shorter
            categories[feature] = tuple(known[code] for code in kept)
            profile = profile.with_categories(feature, kept)
            abridged.append(feature)
    schema = schema._replace(categories=tuple(categories))
    return replaced(
        model, _predictor=predictor, _schema=schema, _profile=profile, _abridged=tuple(abridged)
    )
