"""Tell a name from a common word by its spelling, as users often write names in lower case."""

from functools import lru_cache

from mmd3_assets.rewrites.grammar import word_set

NUMBER_WORDS = word_set(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety "
    "hundred thousand million billion trillion lakh crore dozen half quarter twice thrice first "
    "second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
)
NEGATIONS = word_set(
    "no not never none nor neither nobody nothing nowhere without cannot nope hardly scarcely aint "
    "arent cant couldnt didnt doesnt dont hadnt hasnt havent isnt mustnt shouldnt wasnt werent "
    "wont wouldnt"
)
FUNCTION_WORDS = word_set(
    "a about after against all also although am among an and another any anyone anything are as "
    "at be because been before between both but by can could did do does during each either else "
    "every everyone everything for from had has have he her here him his how i if in into is it "
    "its me my of on onto or our per please shall she should since so some someone something than "
    "that the their them then there these they this those though to toward towards unless until "
    "upon us versus via was we were what when where whereas whether which while who whom whose "
    "why will with within would you your"
)
# What lemminflect's dictionary lacks.
_NEWER_WORDS = word_set(
    "app apps apr asap atm bot bye calorie calories cellphone etc fridge gonna gotta gps hey hi "
    "hows im inbox info ive login mpg oh ok okay paycheck paychecks playlist playlists podcast "
    "rollover smartphone thats theres timezone todo trivia tv username wanna website whats wheres "
    "whos wifi ya yeah yep youre"
)
_NEVER_NAMES = FUNCTION_WORDS | NEGATIONS | NUMBER_WORDS | _NEWER_WORDS
# People, places and brands that the dictionary has as common words. Not "bill", "will" or "may",
# which are nearly always common words.
_NAMES_TOO = word_set(
    "alpine apple august barb bob buffalo carol chase chile china chuck cliff dawn delta dick "
    "discover don drew earl faith ford frank frontier ginger google grace guinea harry hazel "
    "heather holly iris ivy jack jade jay jean jersey jimmy joy ken lily march mark martin matt "
    "max mike nick olive pat patty pearl peter ray rob robin rose ruby sally sandy sherry smith "
    "southwest sue ted tom turkey united victor violet wells"
)


@lru_cache(maxsize=100_000)
def in_dictionary(word: str) -> bool:
    from lemminflect import getAllLemmas

    return bool(getAllLemmas(word))


def looks_like_name(word: str) -> bool:
    """Whether a run of letters, in lower case, is no common word or is often a name."""
    return word not in _NEVER_NAMES and (word in _NAMES_TOO or not in_dictionary(word))
