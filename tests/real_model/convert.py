"""Downloads a SmolLM2 model and writes it as GGUF, for llama.cpp. It needs no PyTorch.

Usage: convert.py REPOSITORY REVISION TARGET
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

Q8 = gguf.GGMLQuantizationType.Q8_0


def add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(writer, config, tokenizer):
    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types([kinds.CONTROL if i in special else kinds.NORMAL for i in range(len(ids))])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_weights(writer, config, safetensors):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    data_start = 8 + int.from_bytes(safetensors[:8], "little")
    index = json.loads(safetensors[8:data_start])
    index.pop("__metadata__", None)
    for key, entry in index.items():
        start, end = (data_start + offset for offset in entry["data_offsets"])
        # A bfloat16 is the top half of a float32.
        halves = np.frombuffer(safetensors[start:end], "<u2")
        tensor = (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])
        if count := heads.get(key.split(".")[-2]):  # llama.cpp interleaves the two rotary halves
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        name = names.get_name(key, try_suffixes=(".weight",))
        if tensor.ndim == 2:
            writer.add_tensor(name, gguf.quantize(tensor, Q8), raw_dtype=Q8)
        else:
            writer.add_tensor(name, tensor)


def main(repository, revision, target):
    def download(name):
        return Path(hf_hub_download(repository, name, revision=revision)).read_bytes()

    config = json.loads(download("config.json"))
    writer = gguf.GGUFWriter(target, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, config, json.loads(download("tokenizer.json")))
    add_weights(writer, config, download("model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
