create table orders (
  id serial primary key,
  customer text not null,
  cents integer not null check (cents > 0)
);
