"""The nouns that a data set uses for its facets."""

from dataclasses import dataclass

from raterlens.nouns import format_count, inflect_noun


@dataclass(frozen=True)
class FacetNouns:
    """The user's nouns for the target and the rater, with their inflected forms in the current language."""

    target_word: str = "teacher"
    rater_word: str = "rater"

    @property
    def target(self) -> str:
        return inflect_noun(self.target_word).singular

    @property
    def targets(self) -> str:
        return inflect_noun(self.target_word).plural

    @property
    def targets_dative(self) -> str:
        return inflect_noun(self.target_word).dative

    @property
    def rater(self) -> str:
        return inflect_noun(self.rater_word).singular

    @property
    def raters(self) -> str:
        return inflect_noun(self.rater_word).plural

    @property
    def raters_dative(self) -> str:
        """The dative plural of `rater_word`. Translated messages use this property's name as a placeholder."""
        return inflect_noun(self.rater_word).dative

    def format_facet(self, name: str) -> str:
        """Return the singular noun for the facet `name`."""
        return inflect_noun(self._get_word(name)).singular

    def format_facets(self, name: str) -> str:
        """Return the plural noun for the facet `name`."""
        return inflect_noun(self._get_word(name)).plural

    def format_count(self, count: int, facet: str) -> str:
        """Return `count` followed by the matching form of the noun for `facet`, such as "5 raters"."""
        return format_count(count, self._get_word(facet))

    def _get_word(self, facet: str) -> str:
        return {"target": self.target_word, "rater": self.rater_word}.get(facet, facet)
