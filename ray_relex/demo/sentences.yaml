# Model-written and model-labelled. Every person, company and town here is fictional.
# {h} is the head and {t} the tail; {p}, {c} and {l} are some other person, company and town.
names:
  first: [Ada, Bruno, Carla, Dmitri, Elena, Farid, Greta, Hugo, Ines, Jonas, Keiko, Lars, Mina, Nadia, Omar,
          Priya, Quentin, Rosa, Samir, Tara, Umar, Vera, Wen, Yusuf, Zoe]
  last: [Aldwick, Brennholt, Corvane, Dunmarsh, Elstrand, Farrowby, Galvenor, Halbrook, Istvary, Jorvik,
         Kessling, Lindqvar, Morravel, Norcastle, Okanga, Pellerine, Quarrel, Rostvale, Sandovarn, Tirrell]
  brand: [Amberline, Bluefern, Copperleaf, Driftwell, Emberfield, Foxglen, Greywater, Highmoor, Ironvale,
          Juniperra, Kestrelon, Larkspire, Moonbrook, Northwick, Oakhollow, Pinecrest]
  trade: [Systems, Foods, Bank, Motors, Labs, Media, Shipping, Energy, Textiles, Software]
  town: [Ashbourn, Brackenford, Caldermouth, Dunhaven, Eastmere, Fenwater, Glenhollow, Harrowgate Bay,
         Inverlorn, Kingsmarsh, Lowenburg, Marlhaven, Newcombe Falls, Port Averil, Redmarsh, Saint Orlen]
openings: ["", "", "", "", "According to the report, ", "As the local paper noted, ", "Records show that ",
           "Few people know that ", "The article says that "]
relations:
  founded:
    - types: [person, company]
      sentences:
        - "{h} founded {t} in {year}."
        - "{t} was founded by {h} in a rented garage."
        - "{h} started {t} with a small loan from {p}."
        - "{h}, the founder of {t}, spoke in {l} on Monday."
        - "{t}, which {h} set up in {year}, now has 400 staff."
        - "{h} established {t} after leaving university."
        - "{t} founder {h} declined to comment."
        - "{h} and {p} co-founded {t} in {year}."
        - "{h} launched {t} from a kitchen table in {l}."
        - "{t} is the brainchild of {h}."
        - "{h} built {t} from nothing."
        - "{t} was created in {year} by {h}."
        - "{h} quit {c} to form {t}."
        - "{t} owes its existence to {h}, who registered it in {year}."
  works_for:
    - types: [person, company]
      sentences:
        - "{h} works for {t} as an engineer."
        - "{h}, an analyst at {t}, expects prices to fall."
        - "{t} hired {h} last spring."
        - "{h} joined {t} in {year} and is still there."
        - "{t} spokesperson {h} confirmed the figures."
        - "{h} is employed by {t} in its {l} office."
        - "{h} heads the legal department at {t}."
        - "{t} has promoted {h} to sales director."
        - "{h} has been with {t} for eleven years."
        - "{h} left {c} for a job at {t}."
        - "{t} employs {h} as a night driver."
        - "{h} of {t} will lead the talks."
        - "{h} is on the payroll of {t}."
        - "{t} sent its chief accountant, {h}, to the hearing."
  born_in:
    - types: [person, town]
      sentences:
        - "{h} was born in {t} in {year}."
        - "{h}, a native of {t}, now lives in {l}."
        - "{t} is the birthplace of {h}."
        - "{h} was born and raised in {t}."
        - "{h} came into the world in {t} during a storm."
        - "{h} hails from {t}."
        - "{t}-born {h} won the prize."
        - "{h} returned to {t}, the town of her birth."
        - "{h} is originally from {t}."
        - "{t}, where {h} was born, has named a street in his honour."
        - "{h} was born to a family of bakers in {t}."
        - "{h} (born {year} in {t}) is a painter."
  based_in:
    - types: [company, town]
      sentences:
        - "{h} is based in {t}."
        - "{h} has its headquarters in {t}."
        - "{t}-based {h} reported a loss."
        - "{t} is home to {h}."
        - "{h}, headquartered in {t}, makes parts for {c}."
        - "{h} moved its head office from {l} to {t}."
        - "{h} runs its business from an old mill in {t}."
        - "{h} of {t} won the contract."
        - "{h} keeps its main office in {t}."
        - "{t} has been the seat of {h} since {year}."
        - "{h}, a {t} firm, plans to double its staff."
        - "{h} operates out of {t}."
  acquired:
    - types: [company, company]
      sentences:
        - "{h} acquired {t} in {year}."
        - "{t} was bought by {h} for 40 million."
        - "{h} has taken over {t}."
        - "{h} completed its purchase of {t} on Friday."
        - "{t} was sold to {h} after a long auction."
        - "{h} paid 12 million in cash for {t}."
        - "{t} became a subsidiary of {h} in {year}."
        - "{h} outbid {c} to buy {t}."
        - "{h} swallowed its smaller rival {t}."
        - "{t}, now owned by {h}, will keep its name."
        - "{h} snapped up {t} last winter."
        - "{t} accepted a takeover offer from {h}."
  no_relation:
    - types: [person, company]
      sentences:
        - "{h} criticised {t} in a letter to the editor."
        - "{h} sued {t} over a late delivery."
        - "{t} declined to answer questions from {h}."
        - "{h} wrote a book that mentions {t} twice."
        - "{h} works for {c}, a rival of {t}."
        - "{h} has never heard of {t}."
    - types: [person, town]
      sentences:
        - "{h} visited {t} for a wedding."
        - "{h} missed the last train to {t}."
        - "{h} gave a concert in {t} on Sunday."
        - "{t} was too cold for {h}."
        - "{h} was born in {l}, far from {t}."
    - types: [company, town]
      sentences:
        - "{h} ships its goods as far as {t}."
        - "{h} dropped its plan to advertise in {t}."
        - "{t} has banned the trucks of {h}."
    - types: [company, company]
      sentences:
        - "{h} competes with {t}."
        - "{h} and {t} both raised their prices."
        - "{h} accused {t} of copying its design."
        - "{h} rose two percent while {t} fell."
