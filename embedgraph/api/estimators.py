"""The base of `LINE` and `PoincareEmbedding`, which have a parameter for each setting."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from embedgraph.api.arguments import as_seed
from embedgraph.settings import Settings

NOT_PARAMETERS = {"given", "seed", "scaled_scores"}


class GraphEstimator(BaseEstimator):
    """A subclass names its settings, and gets a keyword parameter for each, which defaults to None.

    The parameters that its own body declares are kept. `random_state` stands for the seed.
    """

    settings_class: ClassVar[type[Settings]]
    random_state: Any

    if TYPE_CHECKING:  # The true signature is made when a subclass is.

        def __init__(self, **parameters: Any) -> None: ...

    def __init_subclass__(cls, settings: type[Settings] | None = None, **more: Any) -> None:
        super().__init_subclass__(**more)
        if settings is None:  # A user's own subclass.
            return
        cls.settings_class = settings
        for field in fields(settings):
            if field.name not in NOT_PARAMETERS and field.name not in vars(cls):
                cls.__annotations__[field.name] = field.type | None  # type: ignore[operator]
                setattr(cls, field.name, None)
        dataclass(kw_only=True, repr=False, eq=False)(cls)

    def _settings(self, **converted: Any) -> Any:
        names = {field.name for field in fields(self.settings_class)} - NOT_PARAMETERS
        values = {name: getattr(self, name) for name in names} | converted
        return self.settings_class.of(seed=as_seed(self.random_state), **values)

    def fit_transform(self, X: Any, y: None = None, **start: Any) -> np.ndarray:
        return self.fit(X, **start).embedding_
