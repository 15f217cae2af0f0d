"""The embedded model, loaded on the best back end that works."""

from tickmind.convert.built import Warn
from tickmind.convert.progress import Watcher
from tickmind.errors import ModelError
from tickmind.files import cache_folder
from tickmind.inference.local.backends.loader import Loader
from tickmind.inference.local.backends.trials import choose, record_file
from tickmind.inference.local.block_manager import BlockManager
from tickmind.inference.local.decider import Decider
from tickmind.inference.local.drafts import Drafter, DraftModel, PromptLookup
from tickmind.inference.local.prefix_store import PrefixStore
from tickmind.inference.local.reader import Reader
from tickmind.inference.local.sequence import GenerationContext
from tickmind.inference.local_model import LOOKUP, LocalModel


class EmbeddedModel:
    def __init__(self, description: LocalModel, watch: Watcher, warn: Warn) -> None:
        self.choice = choose(Loader(description, watch, warn).candidates(), record_file(description))
        self._runtime = runtime = self.choice.runtime
        self.network, self.size_bytes = runtime.network, runtime.size_bytes
        self.decider = Decider(runtime.network, runtime.chat)
        fingerprint = runtime.fingerprint
        self._prefix_store = PrefixStore(cache_folder() / "personas", fingerprint) if fingerprint else None
        self.reader = Reader(self.decider.scorer, runtime.chat, self._prefix_store)
        self._talk_bytes, self._warn = description.talk_memory, warn
        self._drafter: Drafter | None = PromptLookup() if description.draft == LOOKUP else None
        if description.draft not in (LOOKUP, None):
            draft = LocalModel(description.draft, threads=description.threads, precision=description.precision)
            self._load_draft(Loader(draft, watch, warn))

    def new_generation_context(self) -> GenerationContext:
        """Sets the conversations' memory aside. The system commits it page by page."""
        block_manager = BlockManager(self.network, self._talk_bytes)
        return GenerationContext(
            self.network, self._runtime.chat, block_manager, self._prefix_store, self._drafter, self._warn
        )

    def _load_draft(self, loader: Loader) -> None:
        """The two share the memory so that each holds as many tokens."""
        draft = loader.candidates()[-1].load()
        if not draft.chat.shares_tokens_with(self._runtime.chat):
            raise ModelError(f"the draft model {loader.model.name} has another tokenizer; take one of the same family")
        own_bytes = self._talk_bytes / (1 + self.network.token_bytes / draft.network.token_bytes)
        self._drafter, self._talk_bytes = DraftModel(draft.network, own_bytes), self._talk_bytes - own_bytes
        self.size_bytes += draft.size_bytes
