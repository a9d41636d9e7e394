"""From a stream of depth frames to one decision a visit, or to an enrolment."""
