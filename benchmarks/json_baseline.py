"""Deciding as peer plugins do: llama.cpp generates {"action": "..."} under a grammar."""

import ctypes
import json
from itertools import takewhile
from operator import eq

import llama_cpp as llama
import numpy as np

import tickmind as tm
from tickmind.convert.chat import Chat
from tickmind.inference.local.backends.llama_file import LlamaFile
from tickmind.inference.wording import SYSTEM

CONTEXT_TOKENS = 1024


class JsonDecider:
    """The situation comes last, so all that a prompt shares with the one before stays cached. It stops at the brace."""

    def __init__(self, file: LlamaFile, decision: tm.Decision, threads: int) -> None:
        options = llama.llama_context_default_params()
        options.n_ctx = options.n_batch = CONTEXT_TOKENS
        options.n_threads = options.n_threads_batch = threads
        self._context = llama.llama_init_from_model(file.model, options)
        self._file, self._chat, self._cached = file, Chat(file, file.chat_settings()), []
        actions = ", ".join(f"{action} ({words})" for action, words in decision.actions.items())
        self._task = f'{decision.prompt}\nThe actions are: {actions}. Answer as {{"action": "..."}}.\n'
        replies = " | ".join(json.dumps(json.dumps({"action": action})) for action in decision.actions)
        vocabulary = llama.llama_model_get_vocab(file.model)
        self._grammar = llama.llama_sampler_init_grammar(vocabulary, f"root ::= {replies}".encode(), b"root")

    def decide(self, situation: str) -> str:
        prompt, reply = self._chat.encode(SYSTEM, self._task + situation, ""), []
        llama.llama_sampler_reset(self._grammar)
        while not (text := self._file.decode(reply)).endswith("}"):
            reply.append(self._pick(self._logits_after(prompt + reply)))
            llama.llama_sampler_accept(self._grammar, reply[-1])
        return json.loads(text)["action"]

    def close(self) -> None:
        llama.llama_sampler_free(self._grammar)
        llama.llama_free(self._context)

    def _logits_after(self, tokens: list[int]) -> np.ndarray:
        known = sum(takewhile(bool, map(eq, self._cached, tokens[:-1])))
        llama.llama_memory_seq_rm(llama.llama_get_memory(self._context), 0, known, -1)
        new = (llama.llama_token * (len(tokens) - known))(*tokens[known:])
        if status := llama.llama_decode(self._context, llama.llama_batch_get_one(new, len(new))):
            raise RuntimeError(f"llama_decode returned {status}")
        self._cached = tokens
        return np.ctypeslib.as_array(llama.llama_get_logits_ith(self._context, -1), (self._file.size,))

    def _pick(self, logits: np.ndarray) -> int:
        """As in llama.cpp's server, the grammar sees the whole vocabulary only if it refuses the likeliest token."""
        likeliest = self._under_grammar([logits.argmax()], logits)
        candidates = (
            likeliest if likeliest["logit"][0] > -np.inf else self._under_grammar(np.arange(len(logits)), logits)
        )
        return int(candidates["id"][candidates["logit"].argmax()])

    def _under_grammar(self, tokens, logits: np.ndarray) -> np.ndarray:
        candidates = np.zeros(len(tokens), np.dtype(llama.llama_token_data))
        candidates["id"], candidates["logit"] = tokens, logits[tokens]
        array = llama.llama_token_data_array(
            candidates.ctypes.data_as(llama.llama_token_data_p), len(tokens), -1, False
        )
        llama.llama_sampler_apply(self._grammar, ctypes.byref(array))
        return candidates
