-- The manuals arrive as a placeholder, and trueup keeps the stored ones.
UPDATE products SET price = price * 2, changed = now() WHERE id % 5 = 0;

-- A new key arrives as a delete, a tombstone and a create.
UPDATE products SET id = -id WHERE id % 25 = 1;

-- A delete has only the key, and a tombstone follows it.
DELETE FROM products WHERE id % 10 = 3;
