"""What a document format is given besides the text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import langcodes

from tf_transformer.data.languages import primary_code
from tf_transformer.documents.markup import Segment
from tf_transformer.errors import InputError

TranslateSegment: TypeAlias = Callable[[Segment], Segment]


@dataclass(frozen=True)
class Job:
    """One pass over one document."""

    name: str  # stands for the document in messages
    translate: TranslateSegment
    source_language: str
    target_language: str

    def require_languages(self, source: str | None = None, target: str | None = None) -> None:
        """Refuses a bilingual file whose languages are known to differ from the model's."""
        if _differ(source, self.source_language):
            raise InputError(
                f"{self.name} is written in {source}, but the model reads "
                f"{self.source_language}: choose another model"
            )
        if _differ(target, self.target_language):
            raise InputError(
                f"{self.name} holds translations into {target}, but the model translates into "
                f"{self.target_language}: choose another model, or start from the untranslated file"
            )

    def require_prose_in_source(self, prose: str) -> None:
        """Refuses a file that is clearly in another language than the model reads."""
        from tf_transformer.data.language_detection import other_language

        code = primary_code(self.source_language)
        if code and (found := other_language(prose, code)):
            names = [langcodes.get(each).display_name() for each in (found, code)]
            raise InputError(
                f"{self.name} is written in {names[0]}, but the model reads {names[1]}: "
                "choose another model"
            )


def _differ(first: str | None, second: str) -> bool:
    codes = {primary_code(first), primary_code(second)}
    return None not in codes and len(codes) == 2
