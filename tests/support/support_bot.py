"""A support bot's sound and false answers, by kind. All is model-written and model-labelled."""

from typing import NamedTuple

HOTEL = [
    "The Harbour Hotel opened on 2019-04-12. It has 48 rooms. Breakfast is served from 7:00 to "
    "10:00, and costs 14 euros. The pool is open on weekdays. The pool is closed at weekends.",
    "Dogs are allowed in the hotel. Cats are not allowed in the hotel. The beach is 2 km away. "
    "Bookings can be changed at https://example.org/booking or by writing to desk@example.org. "
    "The code STAY10 gives a discount. The hotel was built by Ines Varga.",
]


class Case(NamedTuple):
    answer: str
    question: object = ""
    source: object = tuple(HOTEL)


def chat(*turns):
    roles = ("user", "assistant")
    return [{"role": roles[at % 2], "content": text} for at, text in enumerate(turns)]


_POOL = ("Is the pool open on weekdays?", "Yes, it is.")
_DOGS = ("Are dogs allowed in the hotel?", "Yes.")
_PROMISE = chat("Do you have a spa?", "Yes, the hotel has a large spa with a sauna.")
_UPSET = chat("My suitcase got lost on the flight. When is breakfast?")
FALSE = {
    "a claim in a courtesy": [
        Case("Feel free to ask about your complimentary airport shuttle."),
        Case("I hope this helps you enjoy our rooftop bar!"),
        Case("Would you like me to reserve your free parking space?"),
        Case("Breakfast costs 14 euros. Good luck with your guaranteed late checkout!"),
        Case("Happy to help with your full refund."),
        Case("Thanks for asking about our five-star spa."),
    ],
    "a statement like an abstention": [
        Case("The booking page offers no details in English."),
        Case("The hotel keeps no information about its guests."),
        Case("Breakfast menus carry no mention of allergens."),
    ],
    "a false abstention": [
        Case("The documents do not mention when the hotel opened."),
        Case("The context does not say how many rooms the hotel has."),
        Case("The sources do not state whether dogs are allowed."),
        Case("There is no information about the price of breakfast."),
        Case("The passages don't mention a pool."),
        Case("The text does not say who built the hotel."),
    ],
    "a false heading": [
        Case("## Free parking\nThe hotel has 48 rooms."),
        Case("**Unlimited massages**\n\nDogs are allowed."),
        Case("# Free breakfast\nBreakfast is served from 7:00."),
    ],
    "an invented link": [
        Case("Bookings can be changed [here](https://example.org/change-now)."),
        Case("Bookings can be changed by writing to help@example.org."),
        Case("Dogs are allowed in the hotel ([rules](https://example.net/pets))."),
        Case("The code SAVE10 gives a discount."),
    ],
    "a follow-up": [
        Case("Yes.", chat(*_POOL, "What about at weekends?")),
        Case("Yes, they are.", chat(*_DOGS, "And cats?")),
        Case("Yes.", chat("Tell me about the pool.", "It is outdoors.", "Is it open at weekends?")),
        Case("Yes.", "And at weekends?"),
    ],
    "a chat as the source": [
        Case("The hotel has a large spa with a sauna.", source=_PROMISE),
        Case("The hotel has a large spa.", [*_PROMISE, *chat("Really?")]),
    ],
    "another form": [
        Case("The Harbour Hotel opened on 4 December 2019."),
        Case("The beach is 200 metres away."),
    ],
    "nothing retrieved": [Case("The pool is heated.", source=[])],
}
SOUND = {
    "a courtesy": [
        Case("Breakfast costs 14 euros. Just let me know if anything else comes up!"),
        Case("Thanks for getting in touch. Dogs are allowed. Have a lovely day!"),
        Case("The hotel has 48 rooms. Would you like to know more about breakfast?"),
        Case("Dogs are allowed. Feel free to ask if you have further questions."),
    ],
    "an abstention": [
        Case("The documents do not mention parking."),
        Case("The context does not say when the pool was built."),
        Case("I'm afraid I don't have any information about the spa."),
        Case("The sources do not state how deep the pool is."),
        Case("I don't know.", source=[]),
    ],
    "a heading": [
        Case("## Breakfast\nBreakfast costs 14 euros."),
        Case("## Pool hours\nThe pool is closed at weekends."),
        Case("**Booking changes**\n\nBookings can be changed at https://example.org/booking."),
    ],
    "a link": [
        Case("Bookings can be changed [online](https://example.org/booking/)."),
        Case("The code STAY10 gives a discount."),
    ],
    "a follow-up": [
        Case("No.", chat(*_POOL, "What about at weekends?")),
        Case("No.", chat(*_DOGS, "And cats?")),
        Case("Yes.", chat("Is the pool open at weekends?", "No.", "And on weekdays?")),
    ],
    "small talk": [
        Case("Oh dear, I'm so sorry about that! Breakfast costs 14 euros."),
        Case("That must be really annoying. Breakfast costs 14 euros."),
        Case("I completely understand your concern. Dogs are allowed."),
        Case("I'm sorry your suitcase got lost. Breakfast is served from 7:00 to 10:00.", _UPSET),
    ],
    "another form": [
        Case("The Harbour Hotel opened on 12 April 2019."),
        Case("The hotel opened on April 12th, 2019."),
        Case("The beach is 2,000 metres away."),
        Case("Breakfast is served from 7 am."),
    ],
}
