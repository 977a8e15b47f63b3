"""The sections that a scenario and an agent's configuration share, each of any kind."""

from typing import Annotated

from pydantic import BeforeValidator, SerializeAsAny

from hushnet.protocol.config.problems import ProblemSettings
from hushnet.protocol.config.sending import CodecSettings, TriggerSettings
from hushnet.protocol.plugins.interface import Algorithm

AnyProblem = Annotated[SerializeAsAny[ProblemSettings], BeforeValidator(ProblemSettings.choose)]
AnyAlgorithm = Annotated[SerializeAsAny[Algorithm], BeforeValidator(Algorithm.choose)]
AnyTrigger = Annotated[SerializeAsAny[TriggerSettings], BeforeValidator(TriggerSettings.choose)]
AnyCodec = Annotated[SerializeAsAny[CodecSettings], BeforeValidator(CodecSettings.choose)]
