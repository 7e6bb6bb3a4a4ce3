"""What the expression rules know about English words."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _pairs(text: str) -> dict[str, str]:
    return {first: second for first, _, second in (pair.partition(":") for pair in text.split())}


# Each colour, with those that someone might call by the same name. Only the others rule it out.
NEAR_COLOURS = {
    colour: _words(near)
    for colour, near in {
        "red": "orange pink brown",
        "orange": "red yellow brown",
        "yellow": "orange",
        "green": "",
        "blue": "purple",
        "purple": "blue pink",
        "pink": "red purple",
        "brown": "red orange black",
        "white": "grey",
        "grey": "white black",
        "black": "grey brown",
    }.items()
}

# One of these rules the others out.
PATTERNS = _words("plain striped spotted checkered floral")
PATTERN_SPELLINGS = _pairs("stripy:striped dotted:spotted polka-dot:spotted plaid:checkered checked:checkered")
# Features that go between a colour and its noun.
MATERIALS = _words(
    """wooden metal plastic glass ceramic leather paper cardboard stone marble porcelain wicker woven knitted rubber
    steel iron brass copper bronze bamboo denim velvet silk woollen"""
)
# All features that can go before a noun.
ADJECTIVES = (PATTERNS | MATERIALS) | _words(
    """metallic golden silver glossy matte shiny rusty fluffy furry transparent translucent smooth rough round square
    oval rectangular cylindrical curved folded open closed empty broken vintage antique modern ornate painted carved
    patterned colorful colourful ripe sliced"""
)
# Features that start so can go after a noun.
LINKS = ("with ", "made of ", "made from ", "wearing ", "covered in ")
TAIL = re.compile(r" (?:of|with|for|in|on|made|wearing|holding|that) ")  # where a phrase goes on past its noun

# True of where a segment was, or how large it was, but not of where it is pasted.
PLACE_WORDS = _words(
    """left right leftmost rightmost topmost bottommost top bottom upper lower middle center centre central front back
    foreground background nearest closest farthest furthest far near next beside behind above below under corner"""
)
SIZE_WORDS = _words(
    "small smaller smallest tiny little miniature large larger largest big bigger biggest huge giant massive oversized"
)

IRREGULAR = _pairs(
    """person:people child:children mouse:mice goose:geese foot:feet tooth:teeth ox:oxen cactus:cacti fungus:fungi
    potato:potatoes tomato:tomatoes mango:mangoes mosquito:mosquitoes volcano:volcanoes domino:dominoes hero:heroes
    buffalo:buffaloes torpedo:torpedoes wife:wives elf:elves thief:thieves stomach:stomachs monarch:monarchs
    moose:moose bison:bison salmon:salmon trout:trout squid:squid elk:elk shrimp:shrimp dice:dice quiz:quizzes"""
)
PAIRS = _words(
    """scissors skis pliers tongs tweezers shears binoculars glasses sunglasses spectacles eyeglasses goggles jeans
    trousers pants shorts sweatpants leggings tights pajamas pyjamas overalls headphones earphones earbuds chopsticks
    shoes boots socks gloves slippers sandals skates earrings suspenders handcuffs clippers"""
)
# Nouns that aren't counted, with what is counted instead.
MASS = (
    dict.fromkeys(
        _words(
            """broccoli bread cornbread toast meat beef pork bacon cheese butter sushi celery lettuce asparagus garlic
            ginger corn cauliflower spinach luggage baggage furniture equipment machinery jewelry jewellery clothing
            underwear footwear silverware cutlery pottery armor armour wood chalk fudge gum fruit food"""
        ),
        "pieces",
    )
    | dict.fromkeys(_words("rice pasta spaghetti soup milk water juice honey yogurt popcorn hummus salsa"), "servings")
    | dict.fromkeys(_words("money hay grass sand sugar salt flour"), "piles")
)
PLURAL_ONLY = _words("grapes grits sprouts beans peas fries chips noodles nuts stairs clothes underdrawers dominoes")
SINGULAR_IN_S = _words("lens canvas atlas gas thermos rhinoceros christmas pancreas")

PEOPLE = _words(
    """person people human man woman boy girl child kid baby toddler teenager adult lady gentleman guy pedestrian
    rider cyclist skier surfer player athlete worker soldier officer policeman firefighter chef doctor nurse bride
    groom dancer musician student tourist"""
)
BROAD = _words(
    """object thing item stuff animal mammal creature pet livestock wildlife reptile insect bug vehicle transport
    food fruit vegetable produce snack dessert meal dish drink beverage furniture appliance device electronics machine
    equipment tool utensil instrument toy container vessel clothing clothes garment apparel accessory footwear plant
    decoration ornament kitchenware tableware weapon"""
)
# Names that mean just the same.
SAME_THING = [
    line.strip().split(", ")
    for line in """
    sofa, couch
    airplane, aeroplane, plane
    television set, tv, tv set, television
    doughnut, donut
    fireplug, fire hydrant, hydrant
    car, automobile
    refrigerator, fridge
    motorcycle, motorbike
    bicycle, bike
    cellular telephone, cellular phone, cellphone, cell phone, mobile phone
    laptop computer, laptop
    microwave oven, microwave
    necktie, tie
    backpack, knapsack, rucksack
    trash can, garbage can, dustbin, trash bin
    faucet, tap
    eggplant, aubergine
    zucchini, courgette
    flashlight, torch
    traffic light, traffic signal
    """.strip().splitlines()
]
# A word, then words for things that it can also name. Names that end in the same word need no line.
KIN = [
    ["person", *sorted(PEOPLE - {"person", "people"})],
    *(
        line.split()
        for line in """
        man boy guy gentleman groom policeman
        woman girl lady bride
        child boy girl kid baby toddler
        dog puppy poodle bulldog pug dalmatian terrier retriever shepherd husky beagle hound corgi labrador
        cat kitten kitty tabby lion tiger leopard cheetah
        bird chicken hen rooster duck duckling goose swan owl eagle falcon hawk parrot parakeet pigeon dove gull seagull
        bird sparrow crow penguin flamingo ostrich heron pelican puffin turkey peacock hummingbird vulture
        fish goldfish salmon shark trout tuna eel clownfish
        horse pony foal stallion mare
        cow calf bull ox cattle
        sheep lamb ram ewe
        bear panda grizzly cub
        monkey ape baboon gorilla chimpanzee
        turtle tortoise
        car automobile taxi cab sedan convertible jeep minivan limousine suv van truck
        truck pickup lorry van
        bus van camper coach
        boat ship canoe kayak yacht sailboat ferry barge dinghy raft gondola
        airplane aeroplane plane jet aircraft seaplane
        bike bicycle motorcycle motorbike scooter
        motorcycle scooter motorbike moped
        chair armchair stool recliner highchair seat rocker couch
        couch sofa loveseat futon
        table desk
        cup mug teacup glass tumbler goblet wineglass
        bottle flask jar thermos
        bowl dish basin
        pot teapot kettle saucepan pan flowerpot vase
        kettle teapot teakettle
        bag handbag backpack purse suitcase briefcase satchel luggage tote
        box carton crate parcel package cube
        ball baseball basketball football volleyball softball sphere
        hat cap beanie sombrero fedora helmet beret bonnet
        shoe boot sneaker sandal slipper
        shirt blouse jersey sweatshirt
        coat jacket blazer parka raincoat
        flower rose tulip daisy sunflower orchid lily carnation bouquet
        tree palm pine oak
        cake cupcake cheesecake
        sandwich burger hamburger hotdog
        computer laptop desktop
        phone cellphone smartphone telephone iphone
        tv television monitor screen
        lamp lantern light lamppost
        clock watch
        puppy poodle bulldog pug dalmatian terrier retriever shepherd husky beagle hound corgi labrador
        duck mallard duckling
        bird mallard
        pigeon dove
        rodent rat mouse hamster squirrel
        gun rifle pistol revolver shotgun
        trousers jean pants sweatpants legging
        pastry doughnut donut croissant eclair pie muffin
        bread baguette bun bagel toast loaf
        teapot teakettle coffeepot
        cabinet cupboard dresser wardrobe locker
        sign signboard billboard poster banner
        pillow cushion
        blanket quilt bedspread
        statue sculpture figurine
        """.strip().splitlines()
    ),
]
