"""The config schema: one pydantic model per section."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from keras_nmt.errors import Parameter, UserError
from keras_nmt.text.languages import Language

NonNegativeInt = Annotated[int, Field(ge=0)]
PositiveInt = Annotated[int, Field(gt=0)]
NonNegativeFloat = Annotated[float, Field(ge=0)]
PositiveFloat = Annotated[float, Field(gt=0)]
Rate = Annotated[float, Field(ge=0, lt=1)]

_DEFAULT_SYNONYM_RATE = 0.1
_KEYS_BY_ARCHITECTURE = {
    "transformer": (
        *("heads", "feed_forward", "norm", "pre_norm", "norm_epsilon", "bias", "output_bias"),
        *("activation", "positions", "position_dropout"),
    ),
    "recurrent": ("cell", "attention", "copy_words"),
}

Precision = Literal["auto", "float32", "mixed_bfloat16", "mixed_float16"]
DevMetric = Literal["bleu_or_loss", "bleu", "loss"]

FORMAT_VERSION = 3  # of a model directory. Earlier versions have fewer keys; see `migrate_settings`

Direction = Literal["zh-en", "en-zh", "both"]


class ConfigSection(BaseModel):
    """Base class of the config sections. Each field's docstring is its entry in docs/configuration.md."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, use_attribute_docstrings=True
    )


class DataConfig(ConfigSection):
    """Corpus files, cleaning limits and synthetic training pairs."""

    train: list[str] = []
    """Corpus files or names. Empty means the starter corpus."""
    dev: list[str] = []
    """Validation files. If empty, validation pairs are held out of `train`."""
    test: list[str] = []
    """Test files, for the final score."""
    encoding: str | None = None
    """The encoding of the corpus files. If unset, text is UTF-8 and XML follows its declaration."""
    reader_version: Literal[1, 2] = 2
    """Set automatically. A run of 0.1.0 or 0.2.0 has 1, so that its files give the same pairs on `--resume`."""
    columns: str | None = None
    """`ZH,EN`, by number or name, where a table is ambiguous."""
    max_length: PositiveInt = 150
    """The maximum length of either side of a pair, in Chinese characters and words."""
    max_ratio: Annotated[float, Field(gt=1)] = 3.5
    """The maximum length ratio of the longer side to the shorter."""
    held_out: PositiveInt = 1000
    """The maximum number of pairs to hold out for each of dev and test."""
    placeholder_share: Rate = 0.05
    """Extra pairs that contain placeholders, as a fraction of the corpus."""
    unpunctuated_share: Rate = 0.02
    """Extra pairs without final punctuation, as a fraction of the corpus."""
    bpe_dropout: Rate = 0.1
    """The probability of skipping a merge in `bpe_dropout_copies`."""
    bpe_dropout_copies: NonNegativeInt = 0
    """The number of extra copies of the corpus, tokenized with BPE dropout. Fitted."""


class AugmentConfig(ConfigSection):
    """Data augmentation. It changes only the source side of training pairs, never dev or test."""

    deletion: Rate = 0.0
    """The probability of deleting each source token, sampled again for each batch."""
    synonyms: Rate | None = None
    """The probability of replacing a source word that has synonyms. 0.1 with a thesaurus, otherwise 0."""
    thesaurus: str | None = None
    """A file of synonyms. Without it, synonyms are nearest neighbors in the model's current embeddings."""
    thesaurus_encoding: str | None = None
    """The encoding of `thesaurus`, if it differs from `data.encoding`."""
    monolingual: list[str] = []
    """Text files in a target language, to back-translate into extra training pairs."""
    back_translator: str | None = None
    """The model directory that back-translates. Default: `init` if it is two-way, else the shipped model."""
    back_translation_engine: Literal["keras", "ct2"] = "keras"
    """`ct2` is faster, but cannot sample or run a recurrent model."""
    back_translation_beam: PositiveInt = 1
    """The beam size of back-translation. 1 is greedy search."""
    back_translation_temperature: PositiveFloat | None = None
    """If set, back-translations are sampled at this temperature instead of searched."""

    @property
    def synonym_rate(self) -> float:
        """The value of `synonyms`, or its default if it is unset."""
        return _DEFAULT_SYNONYM_RATE * bool(self.thesaurus) if self.synonyms is None else self.synonyms

    @model_validator(mode="after")
    def _validate_back_translation(self) -> Self:
        if self.back_translator and not self.monolingual:
            raise UserError(
                t"{Parameter('back_translator')} needs text to translate, so add {Parameter('monolingual', 'FILE')}"
            )
        return self


class TextConfig(ConfigSection):
    """Tokenization and vocabulary learning."""

    chinese: Literal["characters", "jieba"] = "characters"
    """Whether Chinese is segmented into characters or into words."""
    subwords: bool = True
    """Whether words are split by BPE. Without it, a word outside the vocabulary is `<unk>`."""
    lowercase: bool = False
    """Whether the model uses lower-case English. Output is recased with the corpus's most frequent forms."""
    chinese_merges: NonNegativeInt = 1000
    """BPE merges within Chinese words."""
    english_merges: NonNegativeInt = 4000
    """BPE merges within English words."""
    max_vocabulary: Annotated[int, Field(ge=32)] = 16000
    """The maximum vocabulary size of each language."""
    min_frequency: PositiveInt = 1
    """The minimum corpus frequency of a token in the vocabulary."""


class ModelConfig(ConfigSection):
    """The model architecture. The defaults are those of the preset `small`."""

    architecture: Literal["transformer", "recurrent"] = "transformer"
    """The preset `gru` is recurrent."""
    width: PositiveInt = 256
    """The size of embeddings and of hidden states."""
    encoder_layers: PositiveInt = 4
    """The number of encoder layers."""
    decoder_layers: PositiveInt = 2
    """The number of decoder layers."""
    dropout: Rate = 0.1
    """The dropout rate of activations. Fitted."""
    token_dropout: Rate = 0.0
    """The fraction of token embeddings set to zero in training. The tokens keep their positions. Fitted."""

    heads: PositiveInt = 4
    """Transformer: attention heads in each layer."""
    feed_forward: PositiveInt = 768
    """Transformer: the inner width of the feed-forward networks."""
    activation: Literal["relu", "gelu", "swish"] = "relu"
    """Transformer: the activation of the feed-forward networks."""
    norm: Literal["rms", "layer"] = "rms"
    """Transformer: RMSNorm, or the paper's layer normalisation."""
    pre_norm: bool = True
    """Transformer: normalise before each sublayer. False is the paper's post-norm."""
    norm_epsilon: PositiveFloat = 1e-6
    """Transformer: the epsilon that normalisation adds to the variance."""
    bias: bool = False
    """Transformer: whether projections have biases."""
    output_bias: bool = False
    """Transformer: whether each token's logit has a bias."""
    positions: Literal["sinusoidal", "sinusoidal_halves", "relative"] = "sinusoidal"
    """Transformer: the paper's interleaved sines and cosines, all sines first as in Marian, or T5's learned biases."""
    position_dropout: Rate = 0.0
    """Transformer: the fraction of positions set to zero after the positional encoding, in training."""

    cell: Literal["gru", "lstm"] = "gru"
    """Recurrent: the cell type."""
    attention: Literal["general", "dot", "none"] = "general"
    """Recurrent: Luong's score function. `none` is the plain encoder–decoder."""
    copy_words: bool = False
    """Recurrent: add a pointer mechanism that copies source words, even those outside the vocabulary."""

    @property
    def has_attention(self) -> bool:
        return self.attention != "none"

    @model_validator(mode="after")
    def _validate_architecture(self) -> Self:
        for architecture, keys in _KEYS_BY_ARCHITECTURE.items():
            changed_keys = [key for key in keys if getattr(self, key) != type(self).model_fields[key].default]
            if changed_keys and architecture != self.architecture:
                gru_preset = Parameter("preset", "gru")
                raise UserError(
                    t"{changed_keys[0]} is for the {architecture} architecture; only {gru_preset} is recurrent"
                )
        if self.width % 2 or (self.architecture == "transformer" and self.width % self.heads):
            raise ValueError(f"width ({self.width}) must be even and a multiple of heads ({self.heads})")
        if self.copy_words and not self.has_attention:
            raise ValueError("copy_words requires attention, so attention cannot be none")
        return self


class TrainingConfig(ConfigSection):
    """Optimization and validation. A run ends at the first limit among `minutes`, `steps` and `epochs`."""

    minutes: PositiveFloat | None = None
    """The time limit of the whole command."""
    steps: PositiveInt | None = None
    """The maximum number of weight updates."""
    epochs: PositiveFloat | None = None
    """Passes over the corpus; 20 if no limit is given."""
    batch_tokens: PositiveInt = 1500
    """Tokens in one batch, padding included, as the mean of its two sides; 3000 on a GPU."""
    accumulate: PositiveInt = 2
    """Batches per step, over all devices. A CPU processes two concurrently. Fitted to the number of devices."""
    optimiser: Literal["muon", "adam"] = "muon"
    """`muon` applies Muon to the projection matrices and Adam to all other weights."""
    schedule: Literal["linear", "inverse_sqrt", "cosine", "plateau"] = "linear"
    """The learning rate decay after the warm-up."""
    restarts: Annotated[int, Field(ge=0, le=10)] = 2
    """`cosine`: the number of warm restarts. Each cycle is twice as long as the previous one."""
    plateau_patience: PositiveInt = 1
    """`plateau`: validations without a better `dev_metric` before each halving."""
    learning_rate: PositiveFloat = 4e-3
    """The peak learning rate. Fitted."""
    warmup_steps: PositiveInt = 100
    """Steps until the peak learning rate."""
    weight_decay: NonNegativeFloat = 0.1
    """Decoupled, as in AdamW. Fitted."""
    clip_norm: PositiveFloat = 1.0
    """The maximum global norm of the gradients."""
    label_smoothing: Rate = 0.1
    """The probability mass of each label that is distributed over the vocabulary."""
    consistency: NonNegativeFloat = 0.0
    """The weight of the consistency loss between two dropout passes. Above 0, a step costs double. Fitted."""
    scheduled_sampling: Rate = 0.0
    """The final fraction of decoder inputs that are the model's own predictions. It rises from 0."""
    precision: Precision = "auto"
    """`auto` is the fastest on this machine."""
    xla: bool = False
    """Compile the step, for a few padded batch shapes. True for a Transformer on a GPU."""
    validations: PositiveInt = 5
    """The number of validations, evenly spaced over the run. Fitted."""
    dev_metric: DevMetric = "bleu_or_loss"
    """The metric of early stopping. The best weights are selected by BLEU, unless this is `loss`."""
    patience: PositiveInt = 5
    """Validations without a better `dev_metric` before stopping."""
    keep_checkpoints: NonNegativeInt = 5
    """The number of latest, and of best, validations whose weights are kept in checkpoints/."""
    save_seconds: NonNegativeFloat | None = None
    """The interval between saves for `--resume`. Default: 50, or more if saving takes over 5% of the time."""


class Config(ConfigSection):
    """The initial model, the translation direction and the seed of a run."""

    format_version: int = FORMAT_VERSION
    """The format of a model directory. Set automatically."""
    preset: str | None = None
    """`tiny`, `small`, `base`, `big`, `paper` or `gru`. Fitted."""
    init: str | None = None
    """A model directory to fine-tune."""
    dicts: str | None = None
    """A directory of dictionaries to reuse."""
    direction: Direction = "both"
    """One model can learn both directions."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 1
    """The seed of the initial weights, the batch order and every dropout mask."""
    data: DataConfig = DataConfig()
    augment: AugmentConfig = AugmentConfig()
    text: TextConfig = TextConfig()
    model: ModelConfig = ModelConfig()
    training: TrainingConfig = TrainingConfig()

    @model_validator(mode="before")
    @classmethod
    def _infer_architecture_from_preset(cls, settings: Any) -> Any:
        """Default to the recurrent architecture for `gru`: overrides are validated before their preset is applied."""
        if settings.get("preset") == "gru" and isinstance(settings.get("model", {}), dict):
            return {**settings, "model": {"architecture": "recurrent", **settings.get("model", {})}}
        return settings

    @property
    def targets(self) -> tuple[Language, ...]:
        """The languages that the model translates into."""
        return ("en", "zh") if self.direction == "both" else ("en",) if self.direction == "zh-en" else ("zh",)

    @property
    def shares_ids(self) -> bool:
        """Whether both languages share token ids, as two-way models and `copy_words` require."""
        return self.direction == "both" or self.model.copy_words
