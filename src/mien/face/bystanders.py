def nearest_people(surface, sightings, search):
    return sightings
