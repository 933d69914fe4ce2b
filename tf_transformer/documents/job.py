"""What a document format is given besides the text."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, TypeAlias

import langcodes

from tf_transformer.data.languages import in_script, is_traditional, primary_code
from tf_transformer.documents.markup import Segment, with_text
from tf_transformer.errors import InputError

TranslateSegment: TypeAlias = Callable[[Segment], Segment]


@dataclass(frozen=True)
class Job:
    """One pass over one document."""

    name: str  # stands for the document in messages
    translate: TranslateSegment
    source_language: str
    target_language: str

    @property
    def target_tag(self) -> str | None:
        """The target as a tag of BCP 47, such as `fr` or `zh-Hant`, if it is a language."""
        code = primary_code(self.target_language)
        return "zh-Hant" if is_traditional(self.target_language) else code

    def for_locale(self, locale: str) -> Self:
        """The job for a file that names its target. One in `zh_TW` gets Traditional characters."""
        is_chinese = primary_code(locale) == primary_code(self.target_language) == "zh"
        if not is_chinese or locale == "zh":
            return self

        def translate(segment: Segment) -> Segment:
            translation = self.translate(segment)
            if translation is segment:
                return segment
            return with_text(translation, partial(in_script, label=locale))

        return replace(self, translate=translate)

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
