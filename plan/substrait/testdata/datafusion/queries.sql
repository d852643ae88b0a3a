-- Queries over the TPC-H tables, each under its name. generate.py turns them into plans and answers.

-- right_join
select n_name, s_suppkey from (select * from supplier where s_acctbal > 9000) s right join nation on s_nationkey = n_nationkey and s_suppkey > 10;

-- full_join
select r_name, n_name from (select * from region where r_regionkey < 3) r full join (select * from nation where n_regionkey > 1) n on r_regionkey = n_regionkey;

-- cross_join
select a.r_name, b.r_regionkey from region a, region b where b.r_regionkey < 2;

-- inequality_join
select a.r_name as low, b.r_name as high from region a left join region b on a.r_regionkey > b.r_regionkey + 2;

-- intersect
select nullif(n_regionkey, 1) as k from nation intersect select nullif(r_regionkey, 1) from region where r_regionkey < 3;

-- except
select nullif(n_regionkey, 1) as k from nation except select nullif(r_regionkey, 1) from region where r_regionkey < 3;

-- union_all
select n_name as name, n_nationkey as k from nation where n_nationkey < 3 union all select r_name, r_regionkey from region union all select s_name, s_suppkey from supplier where s_suppkey < 3;

-- union_distinct
select n_regionkey as k from nation union select r_regionkey + 3 from region;

-- distinct_aggregates
select l_returnflag, count(distinct l_suppkey) as suppliers, sum(distinct l_linenumber) as lines, count(*) as n, avg(l_linenumber) as mean from lineitem group by l_returnflag;

-- one_distinct_aggregate
select o_orderstatus, count(distinct o_custkey) as customers, max(o_orderdate) as latest from orders group by o_orderstatus having count(*) > 400;

-- boolean_aggregates
select bool_and(o_orderkey > 1) as every, bool_or(o_orderkey < 2) as some from orders;

-- rollup
select l_returnflag, l_linestatus, count(*) as n from lineitem group by rollup (l_returnflag, l_linestatus);

-- ranks
select n_name, row_number() over (partition by n_regionkey order by n_nationkey desc) as position, rank() over (order by n_regionkey) as r, dense_rank() over (order by n_regionkey) as d from nation;

-- window_aggregates
select s_suppkey, sum(s_acctbal) over (partition by s_nationkey) as total, count(*) over (order by s_nationkey) as running, s_acctbal - min(s_acctbal) over () as above from supplier where s_suppkey <= 20;

-- window_frames
select n_name, sum(n_nationkey) over (order by n_regionkey, n_name rows between unbounded preceding and current row) as running, max(n_name) over (partition by n_regionkey order by n_name rows between unbounded preceding and unbounded following) as last from nation;

-- shifts
select n_nationkey, lag(n_name) over (order by n_nationkey) as before, lead(n_nationkey, 2, -1) over (partition by n_regionkey order by n_nationkey) as after from nation;

-- top_of_each
select * from (select o_orderpriority, o_orderkey, rank() over (partition by o_orderpriority order by o_totalprice desc) as r from orders) where r <= 2;

-- limit_offset
select o_orderkey, o_totalprice from orders order by o_totalprice desc limit 4 offset 7;

-- offset_only
select n_name from nation order by n_name offset 21;

-- sorted_limit
select nullif(n_regionkey, 2) as k, n_name from nation order by k desc nulls last, n_name limit 7;

-- arithmetic
select n_nationkey / 4 as quotient, -n_nationkey % 4 as rest, abs(n_regionkey - 2) as distance, n_nationkey / 4.0 as ratio, round(n_nationkey / 7.0, 2) as rounded, floor(n_nationkey / 7.0) as low, cast(n_nationkey / 7.0 as int) as whole, cast(n_nationkey as int unsigned) as unsigned from nation;

-- strings
select upper(r_comment) as u, lower(r_name) as l, length(r_name) as n, r_name || '!' as shout, concat(r_name, nullif(r_name, 'ASIA')) as twice, substr(r_name, 0, 3) as head, substr(r_name, -1) as whole, substr(r_name, r_regionkey - 1, 3) as moving, starts_with(r_name, 'A') as a, r_name ilike 'a%A' as i, r_name not like '%_ICA' as other, left(r_name, 2) as two from region;

-- like_escapes
select r_name, r_name || '%' like 'ASIA\%' as backslash, r_name || '_' like '%A\_' as underscore from region;

-- conditions
select n_name, case n_regionkey when 0 then 'zero' when 1 then 'one' else 'many' end as simple, case when n_nationkey > 20 then n_name end as searched, coalesce(nullif(n_regionkey, 0), -1) as fallback, n_nationkey not in (1, 2, 3, 5, 8) as outside, n_nationkey not between 3 and 20 as edge, nullif(n_regionkey, 0) is distinct from 1 as other, (nullif(n_regionkey, 0) > 1) is not true as low, nullif(n_regionkey, 0) is null as missing from nation;

-- dates
select o_orderkey, o_orderdate + interval '1 month' as later, extract(month from o_orderdate) as m, date_part('quarter', o_orderdate) as q, extract(day from o_orderdate) as d, cast(date_trunc('month', o_orderdate) as date) as first, cast(o_orderdate as timestamp) > timestamp '1995-01-01 12:00:00' as recent from orders where o_orderkey < 8;

-- empty
select n_name from nation where 1 = 0;

-- grouping_sets
select n_regionkey, n_nationkey % 2 as odd, count(*) as n from nation group by grouping sets ((n_regionkey), (n_nationkey % 2));

-- backward_frame
select n_name, sum(n_nationkey) over (order by n_regionkey range between current row and unbounded following) as rest from nation;

-- subqueries
select c_custkey from customer where c_custkey < 40 and c_nationkey in (select n_nationkey from nation where n_regionkey = 1) and not exists (select * from orders where o_custkey = c_custkey);

-- values
select column1, n_name from (values (1, 'a'), (3, null)) v join nation on column1 = n_nationkey;

-- scalar_subquery
select n_name from nation where n_nationkey > (select avg(n_nationkey) + 8 from nation);

-- count_all
select count(*) as n from orders;

-- sliding_frame
select sum(n_nationkey) over (order by n_name rows between 1 preceding and 1 following) as s from nation;

-- median
select median(n_nationkey) as m from nation;
