"""Words for people."""

from segmill.engine.language.tokens import word_set

# A category with one of these names is of people.
PEOPLE = word_set(
    """person people human man woman boy girl child kid baby toddler teenager adult lady gentleman guy pedestrian
    rider cyclist skier surfer player athlete worker soldier officer policeman firefighter chef doctor nurse bride
    groom dancer musician student tourist goalkeeper referee passenger customer swimmer smoker intruder shopper
    patient visitor persona"""
)
# Any person may also be one of the others, such as a pedestrian.
BY_AGE_OR_SEX = word_set("man woman boy girl child kid baby toddler lady gentleman guy bride groom")
YOUNG = word_set("boy girl son daughter")
GROWN = word_set("woman man female male")
# In free text these are people too, though a category called `batter` or `male` need not be.
ANY_PERSON = (PEOPLE | YOUNG | GROWN) | word_set(
    """mother father mom dad husband wife brother sister boyfriend girlfriend friend opponent dude infant teen batter
    catcher umpire skateboarder snowboarder"""
)
# The colour of these might be taken for that of their skin.
SKIN = ANY_PERSON | word_set("face head hand ped staff crew")
MAYBE_CHILD = ANY_PERSON - GROWN - word_set("adult lady gentleman mother father mom dad husband wife")
MAYBE_ADULT = ANY_PERSON - word_set("boy child kid baby toddler infant")

GENDERS = dict.fromkeys(
    word_set("boy son man male guy dude gentleman father dad groom husband brother boyfriend"), "he"
) | dict.fromkeys(word_set("girl daughter woman female lady mother mom bride wife sister girlfriend"), "she")
PRONOUNS = {
    "he": {"he": "they", "his": "their", "him": "them", "himself": "themselves"},
    "she": {"she": "they", "her": "their", "hers": "theirs", "herself": "themselves"},
}
# In place of `PRONOUNS` where no noun follows: "next to her".
STANDING_ALONE = {"his": "theirs", "her": "them"}
