"""A model from a file, with a last layer for data that it was not made for."""

from dataclasses import replace

from pyconv import Model, proposal, transfer

from ..training.config import FitSettings, RunConfig
from .script import design_lines


def with_new_head(config: RunConfig) -> RunConfig:
    """The network and the settings that `pyconv train --model` would take. Edits are kept."""
    network, train = config.network, config.data.train
    plan = proposal.propose(train)
    outputs, task = plan.classes, plan.task
    headed = transfer.with_head_for(config.initial_model(), outputs, task)
    plan = proposal.propose(train, **transfer.proposal_options(headed))

    def make() -> Model:
        model = transfer.with_head_for(config.initial_model(), outputs, task)
        model.optimizer.learning_rate = plan.learning_rate
        return model

    code = [
        network.code,
        *(design_lines(config.design, keep_weights=True) if config.design else ()),
        f"model = pyconv.transfer.with_head_for(model, {outputs}, {task!r})",
    ]
    # What the user has chosen since it opened stays.
    usual = vars(FitSettings(**network.training))
    chosen = {key: value for key, value in vars(config.settings).items() if value != usual[key]}
    return RunConfig(
        config.data,
        replace(network, make=make, code="\n".join(code), remark=""),
        FitSettings(**plan.fit_arguments() | chosen),
    )
