"""The paper's claims in a form that can be searched, and the experiments that go with two."""
