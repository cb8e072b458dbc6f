"""Comparing an imported model with the `transformers` implementation. benchmarks/opus.py uses it at full size."""

import numpy as np
import torch
from transformers import MarianConfig, MarianMTModel, MarianTokenizer

from keras_nmt import Translator
from keras_nmt.data.ragged_array import pad_sequences
from keras_nmt.decoding.options import SearchOptions, compute_max_output_length
from keras_nmt.text.languages import get_opposite_language

torch.set_num_threads(1)  # its threads busy-wait, which is many times slower on a loaded machine


def create_random_model(config):
    """Randomize every weight, since a default of 0 or 1 would hide a mapping error."""
    torch.manual_seed(0)
    model = MarianMTModel(MarianConfig(**config)).eval()
    with torch.no_grad():
        for name, weight in [*model.named_parameters(), ("bias", model.final_logits_bias)]:
            if name.endswith(("proj.weight", "fc1.weight", "fc2.weight", "shared.weight")):
                gain = 0.4 if "out_proj" in name else 1  # a larger gain makes all positions' states converge
                weight.normal_(0, gain * weight.shape[1] ** -0.5)
            elif name.endswith(("bias", "norm.weight")):
                weight.add_(0.02 * torch.randn_like(weight))
        # With tied embeddings, an untrained model would repeat its last token.
        model.model.decoder.layers[-1].final_layer_norm.weight.mul_(torch.randn(config["d_model"]).sign())
        model.get_input_embeddings().weight[config["pad_token_id"]] = 0
    return model


class ModelComparison:
    """The `transformers` model `model_name`, a directory or hub name, paired with the model imported from it."""

    def __init__(self, model_name, imported_model):
        self.model = MarianMTModel.from_pretrained(model_name, dtype=torch.float32).eval()
        self.tokenizer = MarianTokenizer.from_pretrained(model_name)
        self.imported_model, self.target_language = imported_model, imported_model.config.targets[0]
        self.tag = ">>cmn_Hans<< " if self.target_language == "zh" else ""
        vocabulary = self.tokenizer.get_vocab()
        self.suppressed_ids = [
            vocabulary[token] for token in ["<pad>", "<unk>", *self.tokenizer.supported_language_codes]
        ]

    def split_pairs(self, pairs):
        chinese, english = map(list, zip(*pairs, strict=True))
        return (chinese, english) if self.target_language == "en" else (english, chinese)

    def encode_pairs(self, pairs):
        """Return the actual and expected token ids: all sources, then all targets."""
        sources, targets = self.split_pairs(pairs)
        dictionaries = self.imported_model.dictionaries
        actual = [
            *map(dictionaries[get_opposite_language(self.target_language)].encode, sources),
            *map(dictionaries[self.target_language].encode, targets),
        ]
        expected = self.tokenizer([self.tag + text for text in sources], text_target=targets)
        return [[*ids, dictionaries.special.end] for ids in actual], expected["input_ids"] + expected["labels"]

    def compute_max_logit_error(self, pairs):
        """Return the maximum absolute logit difference over a padded batch."""
        sources, targets = self.split_pairs(pairs)
        batch = self.tokenizer([self.tag + text for text in sources], text_target=targets, padding=True)
        with torch.no_grad():
            expected = self.model(**{name: torch.tensor(ids) for name, ids in batch.items()}).logits.numpy()
        dictionaries, special = self.imported_model.dictionaries, self.imported_model.dictionaries.special
        source_ids = pad_sequences(
            [dictionaries[get_opposite_language(self.target_language)].encode(text) for text in sources], special
        )
        labels = pad_sequences([dictionaries[self.target_language].encode(text) for text in targets], special)
        target_ids = np.insert(labels[:, :-1], 0, special.start[self.target_language], axis=1)
        actual = np.asarray(self.imported_model.load_network()([source_ids, target_ids]))
        return float(np.abs(actual - expected).max())

    def decode_greedy(self, pairs, engine="keras"):
        """Return the actual and expected output ids of greedy search."""
        sources = [
            self.imported_model.dictionaries[get_opposite_language(self.target_language)].encode(text)
            for text in self.split_pairs(pairs)[0]
        ]
        translator = Translator.load(self.imported_model.path, engine, "float32")
        actual = [best.ids for [best] in translator.engine.search(sources, self.target_language, SearchOptions(beam=1))]
        return actual, [self.generate([source], beam=1)[0] for source in sources]

    def generate(self, sources, beam):
        """Run `generate` on equal-length sources with keras-nmt's length limits and suppressed tokens."""
        end_id = self.tokenizer.eos_token_id
        source_ids = torch.tensor([[*source, end_id] for source in sources])
        output_ids = self.model.generate(
            source_ids,
            attention_mask=torch.ones_like(source_ids),
            num_beams=beam,
            min_new_tokens=1,
            max_new_tokens=compute_max_output_length(source_ids.shape[1]),
            forced_eos_token_id=end_id,
            suppress_tokens=self.suppressed_ids,
        )
        return [row[1 : row.index(end_id)] for row in output_ids.tolist()]
