"""The HTTP API, and the page for an enrolment desk."""
