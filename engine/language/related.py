"""Nouns that can name the same thing."""

from segmill.engine.language.people import BY_AGE_OR_SEX, PEOPLE
from segmill.engine.language.tokens import word_set

# Each may be true of objects of many categories.
BROAD = word_set(
    """object thing item stuff animal mammal creature pet livestock wildlife reptile insect bug vehicle transport
    food fruit vegetable produce snack dessert meal dish drink beverage furniture appliance device electronics machine
    equipment tool utensil instrument toy container vessel clothing clothes garment apparel accessory footwear plant
    decoration ornament kitchenware tableware weapon litter trash garbage rubbish waste debris obstacle product"""
)
# Broad words of different realms never name the same thing. One that isn't here, such as "toy", may name anything.
REALMS = {
    word: realm
    for realm, words in {
        "animal": "animal mammal creature pet livestock wildlife reptile insect bug dog cat bird horse cow sheep",
        "vehicle": "vehicle transport car truck bus bicycle motorcycle boat airplane",
        "food": "food fruit vegetable produce snack dessert meal drink beverage",
        "furniture": "furniture chair couch sofa bed",
        "device": "appliance device electronics electronic",
        "clothing": "clothing clothes garment apparel footwear",
    }.items()
    for word in words.split()
}
# Names that mean just the same.
SAME_THING = [
    line.strip().split(", ")
    for line in """
    sofa, couch
    airplane, aeroplane, plane
    television set, tv, tv set, television
    doughnut, donut
    fireplug, fire hydrant, hydrant
    car, automobile, auto
    refrigerator, fridge
    motorcycle, motorbike
    bicycle, bike
    cellular telephone, cellular phone, cellphone, cell phone, mobile phone, mobile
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
RELATED_NAMES = [
    *([word, *sorted(PEOPLE - {word})] for word in sorted(PEOPLE - BY_AGE_OR_SEX)),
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
        aircraft aeroplane plane jet seaplane helicopter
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
        luggage suitcase baggage backpack
        baggage suitcase backpack
        handbag purse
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
        tv television monitor screen tvmonitor
        television monitor tvmonitor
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
# Things, and the parts that a picture of one shows. Datasets often label both.
PARTS = [
    (PEOPLE, word_set("face head hand arm leg foot eye nose mouth ear hair human_face human_head human_hand")),
    (
        word_set("car automobile sedan truck lorry bus van taxi suv motorcycle motorbike scooter forklift vehicle"),
        word_set(
            """wheel tire tyre headlight taillight windshield windscreen windshield_wiper rearview_mirror bumper
            plate license_plate licence_plate number_plate numberplate"""
        ),
    ),
    (word_set("bicycle bike"), word_set("wheel tire tyre saddle pedal handlebar")),
    (word_set("animal dog cat horse cow sheep pig bird"), word_set("head face eye leg tail")),
    (word_set("cyclist bicyclist"), word_set("bicycle bike")),
    (word_set("motorcyclist biker"), word_set("motorcycle motorbike")),
    (word_set("hand"), word_set("finger thumb fingernail")),
    (word_set("face head"), word_set("eye nose mouth")),
    (word_set("laptop"), word_set("keyboard screen touchpad trackpad")),
    (word_set("phone smartphone cellphone tablet"), word_set("screen")),
    (word_set("bottle jar"), word_set("bottle_cap lid")),
    (word_set("house building"), word_set("door window roof")),
    (word_set("plant tree"), word_set("leaf stem trunk branch")),
    (word_set("flower"), word_set("petal stem")),
    (
        word_set("teapot kettle mug cup jug pitcher pan pot suitcase handbag bucket basket knife door"),
        word_set("handle"),
    ),
    (word_set("teapot kettle"), word_set("lid spout")),
    (word_set("door drawer cabinet"), word_set("knob doorknob hinge")),
    (word_set("airplane aeroplane plane aircraft bird butterfly"), word_set("wing")),
    (word_set("drone helicopter"), word_set("propeller rotor")),
    (word_set("fish shark"), word_set("fin tail eye")),
    (word_set("rider motorcyclist"), word_set("helmet")),
    (word_set("shirt jacket coat"), word_set("button collar sleeve pocket zipper")),
    (word_set("bottle jar can box parcel package"), word_set("label barcode")),
    (word_set("plate meter"), word_set("character digit letter")),
]
# Names that are not what their last word says.
FALSE_FRIENDS = word_set(
    """hot_dog corn_dog chili_dog prairie_dog sea_horse saw_horse pit_bull red_bull flower_bed river_bed flat_bed
    garden_bed snow_man gingerbread_man bat_man spider_man cow_boy cow_girl game_boy pine_apple piano_keyboard
    wheel_chair lift_chair dust_bunny"""
)
