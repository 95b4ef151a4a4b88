"""Cross-entropy on the source: the lower bound, and the classifier that most other methods build on."""

from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from acan_train.encoders import Encoder, Features
from acan_train.methods.base import Batch, Context, Method
from acan_train.methods.heads import Classifier, Outputs
from acan_train.methods.linear_head import LinearHead
from acan_train.plugins.options import Options


class ClassifierConfig(Options):
    correlation: bool = False
    """Give the classifier ACAN's correlation vector beside the pooled feature."""
    dropout: float = Field(default=0.5, ge=0, lt=1)


class ClassifierMethod(Method, LinearHead):
    """An encoder and a linear classifier. Subclasses add the loss."""

    Config: type[Options] = ClassifierConfig

    def __init_subclass__(cls) -> None:
        """A subclass that changes `outputs` predicts through them too."""
        if "outputs" in vars(cls) and cls.predict is Method.predict:
            cls.predict = lambda self, clips: self.outputs(clips).logits  # type: ignore[method-assign, operator]

    def __init__(self, encoder: Encoder, num_classes: int, config: ClassifierConfig) -> None:
        super().__init__(encoder, num_classes, config)
        self.classifier = Classifier(encoder.spec, num_classes, config.correlation, config.dropout)

    @property
    def needs_tap(self) -> bool:
        return self.config.correlation

    def head_inputs(self, clips: Tensor) -> Tensor:
        return self.outputs(clips).features

    def outputs(self, clips: Tensor) -> Outputs:
        """Call it once for each domain, so that BatchNorm never mixes them."""
        return self.classifier(self.encoder(clips))

    def classify(self, encoded: Features) -> Tensor:
        return self.classifier(encoded).logits


class SourceOnly(ClassifierMethod):
    needs_target_clips = aligns_features = False

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        return {"classification": cross_entropy(self.predict(batch.source), batch.source_labels)}
